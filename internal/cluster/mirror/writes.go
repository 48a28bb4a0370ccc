package mirror

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/chartcheck/chartcheck/render"
	"github.com/chartcheck/chartcheck/sandbox"
)

// BeforeStep brings all that can bear on one of Helm's steps into force. The variant names
// whatever else shapes the request, such as Helm's version.
func (m *Mirror) BeforeStep(ctx context.Context, step *render.Step, variant string) error {
	ref := RefTo(step.Resource, step.Stated)
	m.absent.Delete(ref.key())
	served, err := m.Serve(ctx, step.Resource)
	if step.Skipped = !served; err != nil || !served {
		return err
	}
	// Writes that may overlap in Helm are made one by one where their order could show.
	step.Alone = step.Alone || step.Resource == Services || m.withQuota.Has(ref.Namespace) ||
		m.ownPolicies || m.base.hasPolicies() || m.deployer.isLimited()
	switch {
	case step.Resource == CRDs:
		err = m.beforeCRD(ctx, step, variant)
	case step.Verb == render.VerbDelete:
	case m.crds[step.Resource.GroupResource().String()] != nil:
		err = m.relabelManagers(ctx, ref)
	case step.Resource == Services:
		err = m.copyAddressHolders(ctx, step.Sent)
	case step.Resource == pods:
		err = m.copyPodNeeds(ctx, ref.Namespace, step.Sent)
	case step.Resource.Group == rbacv1.GroupName:
		err = m.deployer.beforeBinding(ctx, step.Sent)
	}
	if err == nil && m.deployer.isLimited() {
		err = m.Sandbox.SettleRights(ctx)
	}
	if err != nil {
		return err
	}
	return m.Sandbox.Settle(ctx, step.Resource.GroupResource())
}

func (m *Mirror) mayPark(step *render.Step) bool {
	return step.Verb == render.VerbWrite && !m.ownPolicies && !m.deployer.isLimited() && m.Current(RefTo(CRDs, step.Stated)) == nil
}

func (m *Mirror) beforeCRD(ctx context.Context, step *render.Step, variant string) error {
	name := step.Stated.GetName()
	if m.mayPark(step) {
		variant := fmt.Sprint(variant, step.Phase, step.Item, step.Template, m.User())
		m.creating[step] = &createRequest{text: step.Text, variant: variant}
		parked := m.parked.claim(name, func(p *parkedCRD) bool {
			if p.request == nil || p.request.text != step.Text || p.request.variant != variant || m.nameConflict(p.crd.Outline) != "" {
				return false
			}
			step.Warnings = p.request.warnings
			return true
		})
		if parked != nil {
			step.Skipped, step.Stored, m.crds[name] = true, parked.Object, parked
			m.Catalog.SetCRD(parked.Outline)
			return nil
		}
	}
	if existing := m.crds[name]; existing != nil && existing.servedAs != "" {
		return m.restoreCRD(ctx, existing)
	}
	stated, err := newCRD(step.Stated)
	if err != nil {
		// The server will refuse it, but must not find its name taken first.
		stated, _ = newCRD(newObject(step.Stated.GetAPIVersion(), step.Stated.GetKind(), "", name))
	}
	return m.evictParked(ctx, stated)
}

// AfterStep does what the cluster's controllers would after a step that succeeded.
func (m *Mirror) AfterStep(ctx context.Context, step *render.Step) error {
	switch {
	case step.Err != nil || step.Kept:
		return nil
	case step.Verb == render.VerbDelete:
		return m.deleted(ctx, RefTo(step.Resource, step.Stated))
	case step.Stored == nil:
		return nil
	}
	ref := RefTo(step.Resource, step.Stored)
	before := m.Current(ref)
	m.written[ref.key()] = step.Stored
	switch {
	case step.Skipped:
		return nil
	case step.Resource == CRDs:
		m.parked.forget(ref.Name)
		definition, err := m.wroteCRD(ctx, step.Stored)
		if err != nil {
			return err
		}
		m.written[ref.key()] = definition.Object
		if request := m.creating[step]; request != nil && before == nil {
			request.warnings = step.Warnings
			m.park(definition, request)
		}
	case step.Resource == quotas:
		m.withQuota.Insert(ref.Namespace)
		return m.seed(ctx, quotas, withQuotaStatus(step.Stored))
	case isPolicy(step.Resource.GroupResource()):
		return m.adoptPolicy(ctx, sandbox.Object{Resource: step.Resource.GroupResource(), Unstructured: step.Stored})
	case step.Resource.Resource == "apiservices":
		// The aggregator would go on routing the group's requests to a backend that is not there.
		m.spent = m.spent || isBuiltInGroup(groupOfAPIService(step.Stored))
	}
	return nil
}

func groupOfAPIService(object *unstructured.Unstructured) string {
	group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
	return group
}

// deleted stands in for the controllers that clear finalizers and lower a quota's count.
func (m *Mirror) deleted(ctx context.Context, ref Ref) error {
	before := m.Current(ref)
	if m.written[ref.key()] = nil; before == nil {
		return nil
	}
	if definition := m.crds[ref.Name]; ref.Resource == CRDs && definition != nil {
		// The server's own clean-up may go on after this run.
		m.spent = true
		m.Catalog.Remove(definition.Resource().GroupResource())
		delete(m.crds, ref.Name)
	}
	if err := m.Sandbox.Remove(ctx, ref.key()); err != nil {
		return err
	}
	return m.release(ctx, ref, before)
}

// Trial is the answer to a write that stored nothing.
type Trial struct {
	Object   *unstructured.Unstructured
	Warnings []string
	Err      error
}

// HandleWarningHeader collects the server's warnings.
func (t *Trial) HandleWarningHeader(_ int, _, text string) {
	t.Warnings = append(t.Warnings, text)
}

// Method is a way to write an object.
type Method int

// The methods.
const (
	Create Method = iota
	Replace
	Apply
	MergePatch
)

// Try asks the server, as an administrator, what it would make of a write. The error is for a
// question that could not be put; a refusal is in the Trial.
func (m *Mirror) Try(ctx context.Context, method Method, ref Ref, object *unstructured.Unstructured) (*Trial, error) {
	return m.submit(ctx, rest.ImpersonationConfig{}, method, ref, object, []string{metav1.DryRunAll})
}

func (m *Mirror) submit(ctx context.Context, as rest.ImpersonationConfig, method Method, ref Ref, object *unstructured.Unstructured, dryRun []string) (*Trial, error) {
	if err := m.Sandbox.Settle(ctx, ref.Resource.GroupResource()); err != nil {
		return nil, err
	}
	trial := &Trial{}
	config := m.config(m.watched(m.transport))
	config.WarningHandler, config.Impersonate = trial, as
	all, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client for the sandbox: %w", err)
	}
	client := all.Resource(ref.Resource).Namespace(ref.Namespace)
	switch method {
	case Create:
		trial.Object, trial.Err = client.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun})
	case Replace:
		trial.Object, trial.Err = client.Update(ctx, object, metav1.UpdateOptions{DryRun: dryRun})
	case Apply:
		trial.Object, trial.Err = client.Apply(ctx, ref.Name, object, metav1.ApplyOptions{DryRun: dryRun, FieldManager: "kubectl", Force: true})
	case MergePatch:
		var body []byte
		if body, trial.Err = object.MarshalJSON(); trial.Err == nil {
			trial.Object, trial.Err = client.Patch(ctx, ref.Name, types.MergePatchType, body, metav1.PatchOptions{DryRun: dryRun, FieldManager: "kubectl-patch"})
		}
	}
	return trial, m.Err()
}

// WriteCRD does what an administrator's "kubectl apply --server-side --force-conflicts" or
// "kubectl patch" does with a CRD.
func (m *Mirror) WriteCRD(ctx context.Context, method Method, object *render.Object) (*render.Step, error) {
	applied := *object
	applied.Resource = CRDs
	step := &render.Step{Object: &applied, Verb: render.VerbWrite, Sent: object.Stated}
	if _, err := m.CRD(ctx, object.Stated.GetName()); err != nil {
		return nil, err
	}
	if err := m.BeforeStep(ctx, step, "kubectl"); err != nil {
		return nil, err
	}
	if !step.Skipped {
		trial, err := m.submit(ctx, rest.ImpersonationConfig{}, method, RefTo(CRDs, object.Stated), object.Stated, nil)
		if err != nil {
			return nil, err
		}
		step.Stored, step.Warnings, step.Err = trial.Object, trial.Warnings, trial.Err
	}
	return step, m.AfterStep(ctx, step)
}
