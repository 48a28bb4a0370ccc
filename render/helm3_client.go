package render

import (
	"io"
	"time"

	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// driver3 learns the release as Helm stores it.
type driver3 struct {
	driver.Driver
	d *deployment
	// values are the user's, with those that an upgrade reuses.
	values  map[string]any
	history rereading[*release.Release]
}

func (r *driver3) Query(labels map[string]string) ([]*release.Release, error) {
	return r.history.query(labels, r.Driver.Query)
}

func (r *driver3) Create(key string, stored *release.Release) error {
	r.values, r.history.isOver = stored.Config, true
	r.d.expectHooks(hooksOf3(stored))
	return r.d.writeRecord(key, func() error { return r.Driver.Create(key, stored) })
}

func (r *driver3) Update(key string, stored *release.Release) error {
	return r.d.updateRecord(stored.Info.Status.IsPending(), func() error { return r.Driver.Update(key, stored) })
}

// client3 embeds the concrete client, because Helm asserts its other interfaces unchecked.
type client3 struct {
	*kube.Client
	d *deployment
}

func (c client3) IsReachable() error { return nil }

func (c client3) Build(reader io.Reader, validate bool) (kube.ResourceList, error) {
	return c.d.build(reader, validate, func(reader io.Reader, validate bool) (infoList, error) {
		return c.Client.Build(reader, validate)
	})
}

func (c client3) Create(resources kube.ResourceList) (*kube.Result, error) {
	return &kube.Result{}, c.d.create(resources, func(infos infoList) error {
		_, err := c.Client.Create(infos)
		return err
	})
}

func (c client3) Update(originals, targets kube.ResourceList, force bool) (*kube.Result, error) {
	return c.update(originals, targets, force, c.Client.Update)
}

func (c client3) UpdateThreeWayMerge(originals, targets kube.ResourceList, force bool) (*kube.Result, error) {
	return c.update(originals, targets, force, c.Client.UpdateThreeWayMerge)
}

func (c client3) update(
	originals, targets infoList, force bool, real func(_, _ kube.ResourceList, _ bool) (*kube.Result, error),
) (*kube.Result, error) {
	return &kube.Result{}, c.d.update(originals, targets, func(originals, targets infoList) (int, error) {
		result, err := real(originals, targets, force)
		return len(result.Deleted), err
	})
}

func (c client3) Delete(resources kube.ResourceList) (*kube.Result, []error) {
	return c.DeleteWithPropagationPolicy(resources, metav1.DeletePropagationBackground)
}

func (c client3) DeleteWithPropagationPolicy(
	resources kube.ResourceList, policy metav1.DeletionPropagation,
) (*kube.Result, []error) {
	return &kube.Result{}, c.d.remove(resources, func(infos infoList) []error {
		_, errs := c.Client.DeleteWithPropagationPolicy(infos, policy)
		return errs
	})
}

func (c client3) Wait(resources kube.ResourceList, _ time.Duration) error {
	return c.d.await(resources, false)
}

func (c client3) WatchUntilReady(resources kube.ResourceList, _ time.Duration) error {
	return c.d.await(resources, true)
}

func (c client3) WaitForDelete(kube.ResourceList, time.Duration) error { return nil }

// GetPodList is asked for hooks' logs, and no Pod has run.
func (c client3) GetPodList(string, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{}, nil
}
