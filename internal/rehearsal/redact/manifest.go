package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/chartcheck/chartcheck/internal/kube/record"
	"github.com/chartcheck/chartcheck/internal/kube/yamldoc"
)

var (
	secretKind  = regexp.MustCompile(`kind["']?\s*:\s*["']?Secret`)
	dataKey     = regexp.MustCompile(`\b(?:data|stringData)["']?:`)
	parserQuote = regexp.MustCompile(
		"unknown anchor '(.*)'|!!\\w+ `(.*)`|(?:invalid|unsupported) map key[^:]*: (.*)")
	templateQuote   = regexp.MustCompile(`(?:function|undefined variable|unexpected|bad number syntax:) "([^"]+)"`)
	leadingComments = regexp.MustCompile(`^\r?(?:[ \t]*(?:#.*)?\r?\n)*`)
)

// AddManifest makes the values of the Secrets in a manifest known.
func (r *Redactor) AddManifest(stream string) {
	for _, part := range yamldoc.Parts(stream) {
		// Most documents are not worth parsing, least of all the CRDs, which are large and often mention Secrets.
		if strings.Contains(part.Body, "Secret") && !strings.Contains(part.Body, "\nkind: CustomResourceDefinition") {
			objects := yamldoc.Flatten(part.Fields())
			for _, object := range objects {
				r.AddSecret(object)
			}
			if len(objects) == 0 && secretKind.MatchString(part.Body) {
				r.addBroken(part.Body)
			}
		}
	}
}

// addBroken takes each value from the data on for secret, in a Secret that does not parse.
func (r *Redactor) addBroken(document string) {
	if start := dataKey.FindStringIndex(document); start != nil {
		for line := range strings.Lines(document[start[1]:]) {
			line = strings.TrimSpace(line)
			r.Add(strings.Trim(line[len(setting.FindString(line)):], `"'`))
		}
	}
	_, err := sigsyaml.YAMLToJSON([]byte(document))
	r.AddQuotedBy(err)
}

// AddQuotedBy makes known what a YAML parser's error quotes of a text that may hold secrets.
func (r *Redactor) AddQuotedBy(err error) {
	for _, match := range parserQuote.FindAllStringSubmatch(fmt.Sprint(err), -1) {
		r.Add(strings.Join(match[1:], ""))
	}
}

// AddPartsQuotedBy makes known what the parser of templates quotes of a known value that went through tpl.
func (r *Redactor) AddPartsQuotedBy(err error) {
	for _, match := range templateQuote.FindAllStringSubmatch(fmt.Sprint(err), -1) {
		r.mutex.RLock()
		isPart := r.secrets.hasPart(match[1])
		r.mutex.RUnlock()
		if isPart {
			r.Add(match[1])
		}
	}
}

// AddObject is AddSecret that also looks inside a release record, whose manifests hold the release's Secrets.
func (r *Redactor) AddObject(object *unstructured.Unstructured) {
	r.AddSecret(object)
	if object == nil || object.GetLabels()["owner"] != "helm" {
		return
	}
	if release, err := record.Decode(object); err == nil {
		r.AddManifest(release.Manifest)
		for _, hook := range release.Hooks {
			r.AddManifest(hook.Manifest)
		}
	}
}

// HideSecrets replaces the values of each v1 Secret in a manifest, also inside Lists. Other
// documents stay byte for byte. A document that looks like a Secret and does not parse is hidden whole.
func HideSecrets(manifest string) string {
	var clean strings.Builder
	for _, part := range yamldoc.Parts(manifest) {
		clean.WriteString(part.Separator + hideDocument(part.Body))
	}
	return clean.String()
}

func hideDocument(document string) string {
	if !strings.Contains(document, "Secret") {
		return document
	}
	header := leadingComments.FindString(document)
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(document[len(header):]), &root); err != nil {
		if secretKind.MatchString(document) {
			return header + "# " + Hidden + "\n"
		}
		return document
	}
	h := hider{visited: map[*yaml.Node]bool{}, hidden: map[*yaml.Node]bool{}}
	for _, object := range root.Content {
		h.object(object, false)
	}
	if len(h.hidden) == 0 {
		return document
	}
	dropMarkup(&root, new(0))
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if encoder.Encode(&root) != nil || encoder.Close() != nil {
		return header + "# " + Hidden + "\n"
	}
	return header + text.String()
}

// dropMarkup takes out comments and the names of anchors, which is what YAML makes of a value that
// starts with # or & and has no quotes.
func dropMarkup(node *yaml.Node, anchors *int) {
	if node.HeadComment, node.LineComment, node.FootComment = "", "", ""; node.Anchor != "" {
		*anchors++
		node.Anchor = fmt.Sprint("anchor", *anchors)
	} else if node.Alias != nil {
		node.Value = node.Alias.Anchor
	}
	for _, child := range node.Content {
		dropMarkup(child, anchors)
	}
}

// hider remembers nodes, because aliases can make cycles.
type hider struct {
	visited, hidden map[*yaml.Node]bool
}

func (h hider) object(node *yaml.Node, inSecretList bool) {
	if node = yamldoc.Unalias(node); h.visited[node] {
		return
	}
	h.visited[node] = true
	states := func(key, text string) bool {
		return slices.ContainsFunc(yamldoc.Values(node, key), func(n *yaml.Node) bool { return n.Value == text })
	}
	for _, items := range yamldoc.Values(node, "items") {
		for _, item := range items.Content {
			h.object(item, states("kind", "SecretList"))
		}
	}
	isCustom := slices.ContainsFunc(yamldoc.Values(node, "apiVersion"), func(n *yaml.Node) bool {
		return !meansCore(n.Value)
	})
	if isSecret := inSecretList || states("kind", "Secret") && !isCustom; !isSecret {
		return
	}
	secrets := slices.Concat(yamldoc.Values(node, "data"), yamldoc.Values(node, "stringData"))
	// A misspelt key holds what was meant to be secret too.
	harmless := []string{"apiVersion", "kind", "metadata", "type", "immutable", "<<"}
	for pair := range slices.Chunk(node.Content, 2) {
		if node.Kind == yaml.MappingNode && !slices.Contains(harmless, pair[0].Value) {
			secrets = append(secrets, pair[1])
		}
	}
	for _, metadata := range yamldoc.Values(node, "metadata") {
		for _, annotations := range yamldoc.Values(metadata, "annotations") {
			secrets = append(secrets, yamldoc.Values(annotations, corev1.LastAppliedConfigAnnotation)...)
		}
	}
	for _, secret := range secrets {
		h.hide(secret)
	}
}

func (h hider) hide(node *yaml.Node) {
	if node = yamldoc.Unalias(node); h.hidden[node] || node.Tag == "!!null" {
		return
	}
	h.hidden[node] = true
	if node.Kind == yaml.ScalarNode {
		*node = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: Hidden, Anchor: node.Anchor}
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			h.hide(child)
		}
	}
}
