package released_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/chartcheck/chartcheck/"

func TestExportedAPI(t *testing.T) {
	var api []string
	for _, pkg := range compiled(t, module+"render", module+"sandbox", module+"sandbox/embedded") {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				api = append(api, promises(pkg.Scope().Lookup(name))...)
			}
		}
	}
	recordIfAsked(t, "api.txt", api)
	wantListed(t, "api.txt", api)
}

// compiled reads the compiler's export data, which the program's build has left in the cache.
func compiled(t *testing.T, paths ...string) (packages []*types.Package) {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	list.Args = append(list.Args, paths...)
	list.Env, list.Stderr = append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	output, err := list.Output()
	must(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	exports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[path])
	})
	for _, path := range paths {
		// go test reuses a result until a file that the test itself has read changes.
		_, err := os.ReadDir("../../" + strings.TrimPrefix(path, module))
		must(t, err)
		pkg, err := exports.Import(path)
		must(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// promises has a line for each thing that a user's code can rely on, so that growth only adds lines.
func promises(object types.Object) []string {
	name := shortPath(object.Pkg()) + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.Var:
		return []string{name + " var " + spell(object.Type())}
	case *types.TypeName:
		return append(typePromises(name, object.Type()), methodPromises(name, object.Type())...)
	}
	return []string{name + " " + spell(object.Type())}
}

func typePromises(name string, named types.Type) (lines []string) {
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, name+" type struct")
		if types.Comparable(named) {
			lines = append(lines, name+" is comparable")
		}
		for field := range underlying.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" field "+spell(field.Type()))
			}
			if field.Exported() && field.Embedded() {
				lines = append(lines, name+"."+field.Name()+" is embedded")
			}
		}
	case *types.Interface:
		// One line names all the methods, because one more would break the types that implement it.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name())
		}
		lines = append(lines, name+" type interface with only "+strings.Join(methods, ", "))
	default:
		lines = append(lines, name+" type "+spell(underlying))
	}
	return lines
}

// methodPromises leaves out what is promoted from another module: the embedded field stands for that.
func methodPromises(name string, named types.Type) (lines []string) {
	for receiver, typ := range map[string]types.Type{"value": named, "pointer": types.NewPointer(named)} {
		for selection := range types.NewMethodSet(typ).Methods() {
			method := selection.Obj()
			if method.Exported() && method.Pkg() != nil && strings.HasPrefix(method.Pkg().Path(), module) {
				lines = append(lines, fmt.Sprintf("%s.%s %s method %s",
					name, method.Name(), receiver, spell(method.Type())))
			}
		}
	}
	return lines
}

func shortPath(pkg *types.Package) string {
	return strings.TrimPrefix(pkg.Path(), module)
}

func spell(typ types.Type) string {
	return types.TypeString(withoutNames(typ), shortPath)
}

// withoutNames drops the names of parameters and results, which no caller depends on.
func withoutNames(typ types.Type) types.Type {
	signature, isFunc := typ.(*types.Signature)
	if !isFunc || signature.TypeParams() != nil {
		return typ
	}
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var list []*types.Var
		for each := range tuple.Variables() {
			list = append(list, types.NewParam(token.NoPos, nil, "", withoutNames(each.Type())))
		}
		return types.NewTuple(list...)
	}
	params, results := unnamed(signature.Params()), unnamed(signature.Results())
	return types.NewSignatureType(nil, nil, nil, params, results, signature.Variadic())
}
