package kernel

import (
	"bytes"
	"errors"
	"testing"

	"github.com/cilium/ebpf/btf"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var integer = &btf.Int{Name: "int", Size: 4}

func describe(t *testing.T, types ...btf.Type) *Types {
	builder, err := btf.NewBuilder(types, nil)
	require.NoError(t, err)
	raw, err := builder.Marshal(nil, nil)
	require.NoError(t, err)
	spec, err := btf.LoadSpecFromReader(bytes.NewReader(raw))
	require.NoError(t, err)
	return &Types{spec: spec}
}

func TestFieldLooksThroughAnonymousMembers(t *testing.T) {
	inner := &btf.Struct{Size: 8, Members: []btf.Member{{Name: "flag", Type: integer, BitfieldSize: 1}, {Name: "port", Type: integer, Offset: 32}}}
	common := &btf.Union{Name: "common", Size: 8, Members: []btf.Member{{Type: inner}}}
	types := describe(t,
		&btf.Typedef{Name: "sock", Type: integer},
		&btf.Struct{Name: "sock", Size: 24, Members: []btf.Member{{Name: "common", Type: &btf.Volatile{Type: common}, Offset: 128}}})

	for path, want := range map[string]Field{"sock": {0, 24}, "sock.common": {16, 8}, "sock.common.port": {20, 4}} {
		got, err := types.Field(path)
		require.NoError(t, err)
		assert.Equal(t, want, got, path)
	}
	for _, path := range []string{"shoe", "sock.port", "sock.common.flag", "sock.common.port.low"} {
		_, err := types.Field(path)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		assert.ErrorContains(t, err, path)
	}
}

func TestArgumentsAreFoundWhereverTheyAre(t *testing.T) {
	task := &btf.Pointer{Target: &btf.Const{Type: &btf.Struct{Name: "task"}}}
	tracepoint := func(name string, args ...btf.Type) btf.Type {
		proto := &btf.FuncProto{Return: &btf.Void{}, Params: []btf.FuncParam{{Type: &btf.Pointer{Target: &btf.Void{}}}}}
		for _, arg := range args {
			proto.Params = append(proto.Params, btf.FuncParam{Type: arg})
		}
		return &btf.Typedef{Name: "btf_trace_" + name, Type: &btf.Pointer{Target: proto}}
	}
	types := describe(t, tracepoint("early", task, task), tracepoint("late", integer, task, integer, task))

	for name, want := range map[string]int{"early": 1, "late": 3} {
		got, err := types.Argument(name, "task", 1)
		require.NoError(t, err)
		assert.Equal(t, want, got, name)
	}
	_, err := types.Argument("early", "task", 2)
	require.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = types.Argument("never", "task", 0)
	require.ErrorContains(t, err, "no tracepoint never")
}

func TestConstant(t *testing.T) {
	types := describe(t, &btf.Enum{Name: "reason", Size: 4, Values: []btf.EnumValue{{Name: "FULL", Value: 7}}})
	got, err := types.Constant("reason", "FULL")
	require.NoError(t, err)
	assert.Equal(t, 7, got)
	_, err = types.Constant("reason", "EMPTY")
	require.ErrorIs(t, err, errors.ErrUnsupported)
}
