package record_test

import (
	"testing"

	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/record/recordtest"
)

func FuzzFields(f *testing.F) {
	recordtest.Fuzz(f, func(data []byte) ([]byte, error) {
		r, w := record.NewReader(data, "sample"), record.NewWriter("sample")
		w.Time("time", record.Need(r, "time", record.Time))
		record.Put(w, "id", record.Maybe(r, "id", record.Hex[string]))
		record.PutAll(w, "text", record.All(r, "text", record.Text))
		return w.Bytes(), r.Close()
	}, []byte("neutron sample 1\ntime 2026-01-31T09:00:00Z\nid 0a\ntext two%0Alines\ntext 100%25\n"))
}
