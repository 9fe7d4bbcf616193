package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// features returns a line for each thing in pkg that a program may rely on. A compatible change only
// adds lines, so parameters' names are left out, and what can only be lost has a line of its own.
func features(pkg *types.Package) []string {
	l := &lister{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		switch object := pkg.Scope().Lookup(name); o := object.(type) {
		case *types.Const:
			l.add(o, "const %s %s = %s", name, l.name(o.Type()), o.Val().ExactString())
		case *types.Var:
			l.add(o, "var %s %s", name, l.name(o.Type()))
		case *types.Func:
			l.add(o, "func %s%s", name, l.signature(o.Signature()))
		case *types.TypeName:
			if o.Exported() {
				l.declaration(o)
			}
		}
	}
	return l.lines
}

type lister struct {
	pkg   *types.Package
	lines []string
}

func (l *lister) add(of types.Object, format string, args ...any) {
	if of.Exported() {
		l.lines = append(l.lines, shorten(l.pkg.Path())+": "+fmt.Sprintf(format, args...))
	}
}

func (l *lister) declaration(o *types.TypeName) {
	named, ok := o.Type().(*types.Named)
	if !ok {
		l.add(o, "type %s = %s", o.Name(), l.name(types.Unalias(o.Type())))
		return
	}
	name := o.Name() + l.parameters(named.TypeParams())
	if s, ok := named.Underlying().(*types.Struct); ok {
		l.add(o, "type %s struct", name)
		l.fields(o.Name(), named, s)
	} else {
		l.add(o, "type %s %s", name, l.name(named.Underlying())) // an interface is whole: it may not grow
	}
	if types.Comparable(named) {
		l.add(o, "type %s is comparable", o.Name())
	}
	// A value's methods are in both sets, so one that moves to the pointer loses a line.
	for receiver, t := range map[string]types.Type{o.Name(): named, "*" + o.Name(): types.NewPointer(named)} {
		for m := range types.NewMethodSet(t).Methods() {
			l.add(m.Obj(), "method (%s) %s%s", receiver, m.Obj().Name(), l.signature(m.Type().(*types.Signature)))
		}
	}
	slices.Sort(l.lines)
}

// fields lists those of s that can be selected in outer, promoted ones included.
func (l *lister) fields(name string, outer types.Type, s *types.Struct) {
	for f := range s.Fields() {
		if found, _, _ := types.LookupFieldOrMethod(outer, true, f.Pkg(), f.Name()); found == f {
			l.add(f, "field %s.%s %s", name, f.Name(), l.name(f.Type()))
		}
		t := f.Type()
		if p, ok := t.(*types.Pointer); ok {
			t = p.Elem()
		}
		if inner, ok := t.Underlying().(*types.Struct); ok && f.Embedded() && t != outer {
			l.fields(name, outer, inner)
		}
	}
}

func (l *lister) parameters(list *types.TypeParamList) string {
	var constraints []string
	for p := range list.TypeParams() {
		constraints = append(constraints, p.Obj().Name()+" "+l.name(p.Constraint()))
	}
	if len(constraints) == 0 {
		return ""
	}
	return "[" + strings.Join(constraints, ", ") + "]"
}

func (l *lister) signature(s *types.Signature) string {
	list := func(tuple *types.Tuple, variadic bool) string {
		var names []string
		for v := range tuple.Variables() {
			names = append(names, l.name(v.Type()))
		}
		if variadic {
			names[len(names)-1] = "..." + strings.TrimPrefix(names[len(names)-1], "[]")
		}
		return strings.Join(names, ", ")
	}
	text := l.parameters(s.TypeParams()) + "(" + list(s.Params(), s.Variadic()) + ")"
	if s.Results().Len() > 1 {
		return text + " (" + list(s.Results(), false) + ")"
	}
	return strings.TrimSpace(text + " " + list(s.Results(), false))
}

func (l *lister) name(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + l.signature(s)
	}
	return types.TypeString(t, func(p *types.Package) string {
		if p == l.pkg {
			return ""
		}
		return shorten(p.Path())
	})
}
