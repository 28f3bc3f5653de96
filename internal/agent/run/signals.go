package run

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/neutron/neutron/internal/sys/proc"
)

// Interruptible returns a context that ends when this process is asked to stop.
// Under nohup, a hang-up does not count.
func Interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, func() { proc.TestEvent("cancelled") })
	return ctx, stop
}
