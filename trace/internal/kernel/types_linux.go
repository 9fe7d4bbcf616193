package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"
)

const btfPath = "/sys/kernel/btf/vmlinux"

// Types is the running kernel's description of itself. What it does not
// find is an error that matches errors.ErrUnsupported.
type Types struct {
	// Cache spares whoever loads programs from decoding the description again.
	Cache *btf.Cache
	spec  *btf.Spec
}

// LoadTypes needs no privilege.
func LoadTypes() (*Types, error) {
	// The library would fall back on a file from /boot, which is of no use to a kernel without its own.
	if _, err := os.Stat(btfPath); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("missing BTF: there is no %s, which takes a kernel built with CONFIG_DEBUG_INFO_BTF and a mounted /sys: %w",
			btfPath, errors.ErrUnsupported)
	}
	cache := btf.NewCache()
	spec, err := cache.Kernel()
	if err != nil {
		return nil, fmt.Errorf("read BTF: %w", err)
	}
	return &Types{Cache: cache, spec: spec}, nil
}

func absent(format string, args ...any) error {
	return fmt.Errorf("this kernel has no %s: %w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}

// named returns the first type of that kind and name.
func named[T btf.Type](t *Types, name string) (found T, ok bool) {
	all, _ := t.spec.AnyTypesByName(name) // an error leaves none
	for _, candidate := range all {
		if found, ok = candidate.(T); ok {
			break
		}
	}
	return found, ok
}

// Field is a place in a struct, in bytes.
type Field struct{ Offset, Size int }

// Field finds a path as C would spell it, such as "sock.__sk_common.skc_state".
// The name of a struct alone is the whole of it. Bit fields are not found.
func (t *Types) Field(path string) (Field, error) {
	names := strings.Split(path, ".")
	root, ok := named[*btf.Struct](t, names[0])
	if !ok {
		return Field{}, absent("struct %s", names[0])
	}
	at := btf.Member{Type: root}
	for _, name := range names[1:] {
		if at, ok = member(at, name); !ok || at.BitfieldSize != 0 {
			return Field{}, absent("field %s", path)
		}
	}
	size, err := btf.Sizeof(at.Type)
	return Field{Offset: int(at.Offset.Bytes()), Size: size}, err
}

// member looks in outer and its anonymous members. The result's offset includes outer's.
func member(outer btf.Member, name string) (btf.Member, bool) {
	var members []btf.Member
	switch composite := btf.UnderlyingType(outer.Type).(type) {
	case *btf.Struct:
		members = composite.Members
	case *btf.Union:
		members = composite.Members
	}
	for _, m := range members {
		m.Offset += outer.Offset
		if m.Name == name {
			return m, true
		}
		if m.Name == "" {
			if inner, ok := member(m, name); ok {
				return inner, true
			}
		}
	}
	return btf.Member{}, false
}

// Constant returns the value that an enum gives to name.
func (t *Types) Constant(enum, name string) (int, error) {
	if e, ok := named[*btf.Enum](t, enum); ok {
		if k := slices.IndexFunc(e.Values, func(v btf.EnumValue) bool { return v.Name == name }); k >= 0 {
			return int(e.Values[k].Value), nil
		}
	}
	return 0, absent("constant %s", name)
}

// Argument returns the position of a tracepoint's nth argument, from 0, of those that have
// the named type or point to it. Versions add arguments, and BTF does not keep their names.
func (t *Types) Argument(tracepoint, typeName string, nth int) (int, error) {
	var proto *btf.FuncProto
	if def, ok := named[*btf.Typedef](t, "btf_trace_"+tracepoint); ok {
		proto, _ = pointee(def.Type).(*btf.FuncProto)
	}
	if proto == nil || len(proto.Params) == 0 {
		return 0, absent("tracepoint %s", tracepoint)
	}
	for position, param := range proto.Params[1:] { // the first is the tracepoint's own
		if pointee(param.Type).TypeName() == typeName {
			if nth == 0 {
				return position, nil
			}
			nth--
		}
	}
	return 0, absent("such argument of type %s to tracepoint %s", typeName, tracepoint)
}

// pointee strips qualifiers, typedefs and at most one pointer.
func pointee(t btf.Type) btf.Type {
	t = btf.UnderlyingType(t)
	if p, ok := t.(*btf.Pointer); ok {
		return btf.UnderlyingType(p.Target)
	}
	return t
}
