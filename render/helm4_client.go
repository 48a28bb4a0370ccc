package render

import (
	"io"
	"time"

	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// driver4 learns the release as Helm stores it.
type driver4 struct {
	driver.Driver
	d *deployment
	// values are the user's, with those that an upgrade reuses.
	values  map[string]any
	history rereading[release.Releaser]
}

func (r *driver4) Query(labels map[string]string) ([]release.Releaser, error) {
	return r.history.query(labels, r.Driver.Query)
}

func (r *driver4) Create(key string, created release.Releaser) error {
	r.history.isOver = true
	if stored, isV1 := created.(*releasev1.Release); isV1 {
		r.values = stored.Config
		r.d.run.ServerSide = stored.ApplyMethod == string(releasev1.ApplyMethodServerSideApply)
		r.d.expectHooks(hooksOf4(stored))
	}
	return r.d.writeRecord(key, func() error { return r.Driver.Create(key, created) })
}

func (r *driver4) Update(key string, updated release.Releaser) error {
	stored, isV1 := updated.(*releasev1.Release)
	return r.d.updateRecord(isV1 && stored.Info.Status.IsPending(), func() error {
		return r.Driver.Update(key, updated)
	})
}

type client4 struct {
	*kube.Client
	d *deployment
}

func (c client4) IsReachable() error { return nil }

func (c client4) Build(reader io.Reader, validate bool) (kube.ResourceList, error) {
	return c.d.build(reader, validate, func(reader io.Reader, validate bool) (infoList, error) {
		return c.Client.Build(reader, validate)
	})
}

func (c client4) Create(resources kube.ResourceList, options ...kube.ClientCreateOption) (*kube.Result, error) {
	return &kube.Result{}, c.d.create(resources, func(infos infoList) error {
		_, err := c.Client.Create(infos, options...)
		return err
	})
}

func (c client4) Update(
	originals, targets kube.ResourceList, options ...kube.ClientUpdateOption,
) (*kube.Result, error) {
	return &kube.Result{}, c.d.update(originals, targets, func(originals, targets infoList) (int, error) {
		result, err := c.Client.Update(originals, targets, options...)
		return len(result.Deleted), err
	})
}

func (c client4) Delete(resources kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	return &kube.Result{}, c.d.remove(resources, func(infos infoList) []error {
		_, errs := c.Client.Delete(infos, policy)
		return errs
	})
}

func (c client4) GetWaiter(kube.WaitStrategy) (kube.Waiter, error) { return waiter4{c.d}, nil }

func (c client4) GetWaiterWithOptions(kube.WaitStrategy, ...kube.WaitOption) (kube.Waiter, error) {
	return waiter4{c.d}, nil
}

// GetPodList is asked for hooks' logs, and no Pod has run.
func (c client4) GetPodList(string, metav1.ListOptions) (*corev1.PodList, error) {
	return &corev1.PodList{}, nil
}

type waiter4 struct{ d *deployment }

func (w waiter4) Wait(resources kube.ResourceList, _ time.Duration) error {
	return w.d.await(resources, false)
}

func (w waiter4) WaitWithJobs(resources kube.ResourceList, timeout time.Duration) error {
	return w.Wait(resources, timeout)
}

func (w waiter4) WatchUntilReady(resources kube.ResourceList, _ time.Duration) error {
	return w.d.await(resources, true)
}

func (w waiter4) WaitForDelete(kube.ResourceList, time.Duration) error { return nil }
