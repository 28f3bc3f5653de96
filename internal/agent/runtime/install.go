package runtime

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/neutron/neutron/artifact"
	"github.com/neutron/neutron/internal/agent/gate"
	"github.com/neutron/neutron/internal/fault"
	"github.com/neutron/neutron/internal/record"
	"github.com/neutron/neutron/internal/sys/bom"
	"github.com/neutron/neutron/internal/sys/jsonobj"
)

// sharedProgram is the binary's name in files that a whole team uses.
const sharedProgram = "neutron"

// projectFile is a file in which a runtime looks for a project's settings.
type projectFile struct {
	runtime Runtime
	path    artifact.Path
	// edit returns the content with or without neutron's part; nil for no file.
	edit func(old []byte, present bool) ([]byte, error)
}

var projectFiles = []projectFile{
	{Claude, ".claude/settings.json", editJSON(func(o *object, present bool) error {
		if present && string(o.get("disableAllHooks")) == "true" {
			return errors.New("disableAllHooks is set, so the gate would never run")
		}
		return errors.Join(setHooks(o, sharedProgram, present), setPermission(o, present))
	})},
	{Claude, ".mcp.json", editJSON(func(o *object, present bool) error { return setServer(o, sharedProgram, present) })},
	{Pi, ".pi/extensions/neutron.js", func(old []byte, present bool) ([]byte, error) {
		if old != nil && !bytes.HasPrefix(old, []byte("// neutron's extension for Pi.")) {
			return nil, errors.New("it is not neutron's extension")
		} else if !present {
			return nil, nil
		}
		return piExtension(sharedProgram), nil
	}},
}

func editJSON(edit func(o *object, present bool) error) func([]byte, bool) ([]byte, error) {
	return func(old []byte, present bool) ([]byte, error) {
		o, err := parseObject(old)
		if err != nil {
			return nil, err
		}
		before := o.file()
		if err := edit(&o, present); err != nil || bytes.Equal(before, o.file()) {
			return old, err
		}
		return o.file(), nil
	}
}

// Install adds the gate and neutron's tools to a project's settings, and
// returns the files that it changed.
func Install(checkout string, chosen []Runtime) ([]artifact.Path, error) {
	if err := gate.Supported(); err != nil {
		return nil, err
	}
	return editProject(checkout, chosen, true)
}

// Uninstall is the inverse of Install.
func Uninstall(checkout string, chosen []Runtime) ([]artifact.Path, error) {
	return editProject(checkout, chosen, false)
}

// Installed returns the files that Uninstall would change.
func Installed(checkout string, chosen []Runtime) ([]artifact.Path, error) {
	root, err := os.OpenRoot(checkout)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	contents, err := editedFiles(root, chosen, false)
	return slices.Sorted(maps.Keys(contents)), err
}

func editProject(checkout string, chosen []Runtime, present bool) (changed []artifact.Path, err error) {
	root, err := os.OpenRoot(checkout)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	contents, err := editedFiles(root, chosen, present) // first all the edits, so that a refusal writes nothing
	if err != nil {
		return nil, err
	}
	for _, file := range projectFiles {
		if content, edited := contents[file.path]; edited {
			if err := replace(root, string(file.path), content); err != nil {
				return changed, err
			}
			changed = append(changed, file.path)
		}
	}
	return changed, nil
}

// editedFiles returns the new content of each file that has to change.
func editedFiles(root *os.Root, chosen []Runtime, present bool) (map[artifact.Path][]byte, error) {
	contents := map[artifact.Path][]byte{}
	for _, file := range projectFiles {
		if !slices.Contains(chosen, file.runtime) {
			continue
		}
		old, err := readPlain(root, file.path)
		edited := old
		if err == nil {
			edited, err = file.edit(old, present)
		}
		if err != nil {
			return nil, fault.New(fault.InvalidInput, "cannot edit %s: %w", file.path, err).Next("correct that file, or move it away")
		}
		if !bytes.Equal(old, edited) {
			contents[file.path] = edited
		}
	}
	return contents, nil
}

func readPlain(root *os.Root, name artifact.Path) ([]byte, error) {
	switch info, err := root.Lstat(string(name)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a plain file")
	}
	return root.ReadFile(string(name))
}

func replace(root *os.Root, name string, content []byte) error {
	if content == nil {
		err := root.Remove(name)
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if info, _ := root.Lstat(dir); info != nil && info.IsDir() {
				_ = root.Remove(dir) // if it is empty
			}
		}
		return err
	}
	mode := fs.FileMode(0o666)
	if info, err := root.Lstat(name); err == nil {
		mode = info.Mode().Perm()
	}
	temp := name + "." + record.Random()
	defer func() { _ = root.Remove(temp) }()
	if err := errors.Join(root.MkdirAll(path.Dir(name), 0o777), root.WriteFile(temp, content, mode)); err != nil {
		return err
	}
	return root.Rename(temp, name)
}

// object is a JSON object that keeps the order and spelling of what it does not
// change, so that an edit to someone's settings is a small diff.
type object []jsonobj.Member

// parseObject takes empty input for an empty object.
func parseObject(data []byte) (object, error) {
	data = bom.Trim(data)
	if len(bytes.Trim(data, " \t\r\n")) == 0 {
		return nil, nil
	}
	return jsonobj.Split(data)
}

func (o object) index(key string) int {
	return slices.IndexFunc(o, func(m jsonobj.Member) bool { return m.Key == key })
}

func (o object) get(key string) json.RawMessage {
	if i := o.index(key); i >= 0 {
		return o[i].Value
	}
	return nil
}

// set removes the key if the value is nil.
func (o *object) set(key string, value json.RawMessage) {
	switch i := o.index(key); {
	case i >= 0 && value == nil:
		*o = slices.Delete(*o, i, i+1)
	case i >= 0:
		(*o)[i].Value = value
	case value != nil:
		*o = append(*o, jsonobj.Member{Key: key, Value: value})
	}
}

// editObject changes the object at a key, and removes the key if the object becomes empty.
func (o *object) editObject(key string, edit func(*object) error) error {
	inner, err := parseObject(o.get(key))
	if err == nil {
		err = edit(&inner)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	o.set(key, inner.raw())
	return nil
}

// editList changes the list at a key, and removes the key if the list becomes empty.
func (o *object) editList(key string, edit func([]json.RawMessage) []json.RawMessage) error {
	var list []json.RawMessage
	if data := o.get(key); data != nil && json.Unmarshal(data, &list) != nil {
		return fmt.Errorf("%s: it is not a list", key)
	}
	if list = edit(list); len(list) == 0 {
		o.set(key, nil)
	} else {
		o.set(key, jsonobj.Encode(list))
	}
	return nil
}

// raw is nil for an empty object.
func (o object) raw() json.RawMessage {
	if len(o) == 0 {
		return nil
	}
	return jsonobj.Join(o...)
}

// file returns the object as a settings file, or nil if it is empty.
func (o object) file() []byte {
	var out bytes.Buffer
	if len(o) == 0 || json.Indent(&out, o.raw(), "", "  ") != nil {
		return nil
	}
	return append(out.Bytes(), '\n')
}
