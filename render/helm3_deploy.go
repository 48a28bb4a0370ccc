package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/postrender"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c chart3) deploy(d *deployment, values map[string]any) (err error) {
	o := d.options
	kube.ManagedFieldsManager = o.FieldManager
	records := &driver3{driver.NewSecrets(d.clientset.CoreV1().Secrets(o.StorageNamespace)), d, values}
	if o.ConfigMapDriver {
		records.Driver = driver.NewConfigMaps(d.clientset.CoreV1().ConfigMaps(o.StorageNamespace))
	}
	config := &action.Configuration{
		RESTClientGetter: d.cluster.lookupGetter(), Releases: storage.Init(records), Log: d.logf,
		KubeClient:     client3{&kube.Client{Factory: d.cluster.factory(), Log: d.logf, Namespace: o.Namespace}, d},
		HookOutputFunc: func(_, _, _ string) io.Writer { return io.Discard },
	}
	c.offerRender(d, config, records)
	var postRenderer postrender.PostRenderer
	if o.PostRenderer != "" {
		if postRenderer, err = postrender.NewExec(o.PostRenderer, o.PostRendererArgs...); err != nil {
			return d.abort(fmt.Errorf("--post-renderer: %w", err))
		}
	}
	releases, err := action.NewHistory(config).Run(o.Release)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return err
	}
	var history []revision
	for _, stored := range releases {
		history = append(history, revision{stored.Version, stored.Info.Status.String(), stored.Manifest})
	}
	if replace := d.choose(history, err == nil); !d.run.Upgrade {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.Replace = o.Release, o.Namespace, replace
		install.CreateNamespace, install.SkipCRDs, install.DisableHooks = o.CreateNamespace, o.SkipCRDs, o.NoHooks
		install.SkipSchemaValidation = o.SkipSchemaValidation
		install.DisableOpenAPIValidation = o.DisableOpenAPIValidation
		install.EnableDNS, install.TakeOwnership = o.EnableDNS, o.TakeOwnership
		install.Force, install.Wait = o.Force, o.Wait
		install.Description, install.Labels, install.PostRenderer = o.Description, o.Labels, postRenderer
		if err = checkInstallable(c.Metadata.Type); err == nil {
			_, err = install.Run(c.Chart, values)
		}
		return err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.DisableHooks, upgrade.MaxHistory = o.Namespace, o.NoHooks, o.MaxHistory
	upgrade.ReuseValues, upgrade.ResetValues = o.ReuseValues, o.ResetValues
	upgrade.ResetThenReuseValues = o.ResetThenReuseValues
	upgrade.SkipSchemaValidation = o.SkipSchemaValidation
	upgrade.DisableOpenAPIValidation = o.DisableOpenAPIValidation
	upgrade.EnableDNS, upgrade.TakeOwnership = o.EnableDNS, o.TakeOwnership
	upgrade.Force, upgrade.Wait = o.Force, o.Wait
	upgrade.Description, upgrade.Labels, upgrade.PostRenderer = o.Description, o.Labels, postRenderer
	_, err = upgrade.Run(o.Release, c.Chart, values)
	return err
}

func (c chart3) offerRender(d *deployment, config *action.Configuration, records *driver3) {
	d.run.Values = func() map[string]any {
		values, _ := chartutil.CoalesceValues(c.Chart, records.values)
		return values
	}
	d.run.Render = func(_ context.Context, rewrite func(string, []byte) []byte) (map[string]string, error) {
		values, err := chartutil.ToRenderValuesWithSchemaValidation(c.Chart, records.values, chartutil.ReleaseOptions{
			Name: d.options.Release, Namespace: d.options.Namespace, Revision: d.templateRevision(),
			IsInstall: !d.run.Upgrade, IsUpgrade: d.run.Upgrade,
		}, config.Capabilities, true)
		if err != nil {
			return nil, err
		}
		renderer := engine.New(d.cluster.Lookup)
		renderer.EnableDNS = d.options.EnableDNS
		return renderer.Render(c.rewritten(rewrite), values)
	}
}

// driver3 learns the release as Helm stores it.
type driver3 struct {
	driver.Driver
	d *deployment
	// values are the user's, with those that an upgrade reuses.
	values map[string]any
}

func (r *driver3) Create(key string, stored *release.Release) error {
	r.values = stored.Config
	var hooks []storedHook
	for _, h := range stored.Hooks {
		hook := Hook{h.Path, h.Manifest, asStrings(h.Events)}
		hooks = append(hooks, storedHook{hook, h.Kind, h.Name, h.Weight, asStrings(h.DeletePolicies)})
	}
	r.d.expectHooks(hooks)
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
	return &kube.Result{}, c.d.remove(resources, func(infos infoList) []error {
		_, errs := c.Client.Delete(infos)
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
