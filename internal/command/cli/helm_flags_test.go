package cli

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	helm3cli "helm.sh/helm/v3/pkg/cli"
	helm4cmd "helm.sh/helm/v4/pkg/cmd"

	"github.com/chartcheck/chartcheck/internal/command/helmenv"
)

// helmFlag is what a pasted command depends on.
type helmFlag struct {
	shorthand string
	// bare is set for a flag that can stand without a value.
	bare bool
}

func collect(into map[string]helmFlag, flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		into[f.Name] = helmFlag{f.Shorthand, f.NoOptDefVal != "" || into[f.Name].bare}
	})
}

func helm4Flags(t *testing.T) map[string]helmFlag {
	t.Setenv("HELM_PLUGINS", t.TempDir())
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	root, err := helm4cmd.NewRootCmd(io.Discard, nil, func(bool) {})
	if err != nil {
		t.Fatal(err)
	}
	flags := map[string]helmFlag{}
	collect(flags, root.PersistentFlags())
	for _, name := range []string{"install", "upgrade"} {
		cmd, _, err := root.Find([]string{name})
		if err != nil {
			t.Fatal(err)
		}
		collect(flags, cmd.Flags())
	}
	return flags
}

// helm3Flags reads Helm 3's source, because its commands are in a main package.
func helm3Flags(t *testing.T) map[string]helmFlag {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "helm.sh/helm/v3").Output()
	if err != nil {
		t.Fatal(err)
	}
	flags := map[string]helmFlag{}
	global := &pflag.FlagSet{}
	helm3cli.New().AddFlags(global)
	collect(flags, global)

	definition := regexp.MustCompile(`^(\w*)Var(P?)$`)
	for _, name := range []string{"install.go", "upgrade.go", "flags.go"} {
		path := filepath.Join(strings.TrimSpace(string(dir)), "cmd", "helm", name)
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		constants := map[string]ast.Expr{}
		text := func(expression ast.Expr) string {
			if name, isName := expression.(*ast.Ident); isName {
				expression = constants[name.Name]
			}
			literal, isLiteral := expression.(*ast.BasicLit)
			if !isLiteral {
				t.Fatalf("%s defines a flag in a way that this test cannot read", name)
			}
			unquoted, _ := strconv.Unquote(literal.Value)
			return unquoted
		}
		for node := range ast.Preorder(file) {
			if spec, isSpec := node.(*ast.ValueSpec); isSpec && len(spec.Values) == 1 {
				constants[spec.Names[0].Name] = spec.Values[0]
			}
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			if method, isMethod := call.Fun.(*ast.SelectorExpr); isMethod {
				if match := definition.FindStringSubmatch(method.Sel.Name); match != nil {
					flag := helmFlag{bare: match[1] == "Bool" || text(call.Args[1]) == "dry-run"}
					if match[2] == "P" {
						flag.shorthand = text(call.Args[2])
					}
					flags[text(call.Args[1])] = flag
				}
			}
		}
	}
	return flags
}

func TestDryrunTakesEveryHelmFlag(t *testing.T) {
	dryrun, _, err := newTestApp(nil).rootCommand().Find([]string{"dryrun"})
	if err != nil {
		t.Fatal(err)
	}
	ours := map[string]helmFlag{}
	collect(ours, dryrun.InheritedFlags())
	collect(ours, dryrun.Flags())

	helm := map[int]map[string]helmFlag{3: helm3Flags(t), 4: helm4Flags(t)}
	for major, flags := range helm {
		if len(flags) < 60 {
			t.Errorf("found only %d flags of Helm %d", len(flags), major)
		}
		for name, want := range flags {
			if name == "v" {
				want.shorthand = "" // -v is --verbose here.
			}
			if got, taken := ours[name]; !taken || got != want {
				t.Errorf("Helm %d has --%s as %+v; dryrun has it: %t, as %+v", major, name, want, taken, got)
			}
		}
	}

	for major, other := range map[int]int{3: 4, 4: 3} {
		only := slices.DeleteFunc(slices.Sorted(maps.Keys(helm[major])), func(name string) bool {
			_, shared := helm[other][name]
			// klog's flags are in both. Colour is chartcheck's own.
			isLogFlag := dryrun.Flags().Lookup(name).Hidden && major == 4 && name != "content-cache"
			return shared || isLogFlag || name == "color"
		})
		if got := helmenv.FlagsOnlyIn(major); !slices.Equal(got, only) {
			t.Errorf("flags only in Helm %d: got %v, want %v", major, got, only)
		}
	}
}
