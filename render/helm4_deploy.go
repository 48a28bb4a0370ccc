package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/postrenderer"
	"helm.sh/helm/v4/pkg/release"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c chart4) deploy(d *deployment, values map[string]any) (err error) {
	o := d.options
	kube.ManagedFieldsManager = o.FieldManager
	records := &driver4{driver.NewSecrets(d.clientset.CoreV1().Secrets(o.StorageNamespace)), d, values}
	if o.ConfigMapDriver {
		records.Driver = driver.NewConfigMaps(d.clientset.CoreV1().ConfigMaps(o.StorageNamespace))
	}
	log := slog.NewTextHandler(d.cluster.Log, &slog.HandlerOptions{Level: slog.LevelDebug})
	client := &kube.Client{Factory: d.cluster.factory(), Namespace: o.Namespace}
	client.SetLogger(log)
	config := action.NewConfiguration(action.ConfigurationSetLogger(log))
	config.RESTClientGetter, config.Releases = d.cluster.lookupGetter(), storage.Init(records)
	config.KubeClient = client4{client, d}
	config.HookOutputFunc = func(_, _, _ string) io.Writer { return io.Discard }
	c.offerRender(d, config, records)
	if o.Force && o.ForceConflicts {
		// The helm command checks this, and its SDK only in an upgrade.
		return errors.New("--force-replace and --force-conflicts cannot be used together")
	}
	var postRenderer postrenderer.PostRenderer
	if o.PostRenderer != "" {
		postRenderer, err = postrenderer.NewPostRendererPlugin(cli.New(), o.PostRenderer, o.PostRendererArgs...)
		if err != nil {
			return d.abort(fmt.Errorf("--post-renderer: Helm 4 takes the name of a post-renderer plugin: %w", err))
		}
	}
	releases, err := action.NewHistory(config).Run(o.Release)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return err
	}
	var history []revision
	for _, each := range releases {
		if stored, isV1 := each.(*releasev1.Release); isV1 {
			history = append(history, revision{stored.Version, stored.Info.Status.String(), stored.Manifest})
		}
	}
	if replace := d.choose(history, err == nil); !d.run.Upgrade {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.Replace = o.Release, o.Namespace, replace
		install.CreateNamespace, install.SkipCRDs, install.DisableHooks = o.CreateNamespace, o.SkipCRDs, o.NoHooks
		install.SkipSchemaValidation = o.SkipSchemaValidation
		install.DisableOpenAPIValidation = o.DisableOpenAPIValidation
		install.EnableDNS, install.TakeOwnership, install.ForceReplace = o.EnableDNS, o.TakeOwnership, o.Force
		install.Description, install.Labels, install.PostRenderer = o.Description, o.Labels, postRenderer
		install.ServerSideApply, install.ForceConflicts = o.ServerSide != "false", o.ForceConflicts
		d.run.ServerSide = install.ServerSideApply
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
	upgrade.EnableDNS, upgrade.TakeOwnership, upgrade.ForceReplace = o.EnableDNS, o.TakeOwnership, o.Force
	upgrade.Description, upgrade.Labels, upgrade.PostRenderer = o.Description, o.Labels, postRenderer
	upgrade.ServerSideApply, upgrade.ForceConflicts = cmp.Or(o.ServerSide, "auto"), o.ForceConflicts
	_, err = upgrade.Run(o.Release, c.Chart, values)
	return err
}

func (c chart4) offerRender(d *deployment, config *action.Configuration, records *driver4) {
	d.run.Values = func() map[string]any {
		values, _ := util.CoalesceValues(c.Chart, records.values)
		return values
	}
	d.run.Render = func(ctx context.Context, rewrite func(string, []byte) []byte) (map[string]string, error) {
		values, err := util.ToRenderValuesWithSchemaValidation(c.Chart, records.values, common.ReleaseOptions{
			Name: d.options.Release, Namespace: d.options.Namespace, Revision: d.templateRevision(),
			IsInstall: !d.run.Upgrade, IsUpgrade: d.run.Upgrade,
		}, config.Capabilities, true)
		if err != nil {
			return nil, err
		}
		renderer := engine.New(d.cluster.Lookup)
		renderer.EnableDNS = d.options.EnableDNS
		return renderer.RenderWithContext(ctx, c.rewritten(rewrite), values)
	}
}

// driver4 learns the release as Helm stores it.
type driver4 struct {
	driver.Driver
	d *deployment
	// values are the user's, with those that an upgrade reuses.
	values map[string]any
}

func (r *driver4) Create(key string, created release.Releaser) error {
	if stored, isV1 := created.(*releasev1.Release); isV1 {
		r.values = stored.Config
		r.d.run.ServerSide = stored.ApplyMethod == string(releasev1.ApplyMethodServerSideApply)
		var hooks []storedHook
		for _, h := range stored.Hooks {
			hook := Hook{h.Path, h.Manifest, asStrings(h.Events)}
			hooks = append(hooks, storedHook{hook, h.Kind, h.Name, h.Weight, asStrings(h.DeletePolicies)})
		}
		r.d.expectHooks(hooks)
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
