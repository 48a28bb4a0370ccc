package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/postrender"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/runtime"
)

func (helm3) configure(d *deployment, values map[string]any) (*action.Configuration, *driver3) {
	o := d.options
	kube.ManagedFieldsManager = o.FieldManager
	secrets := driver.NewSecrets(d.clientset.CoreV1().Secrets(o.StorageNamespace))
	records := &driver3{Driver: secrets, d: d, values: values}
	if o.ConfigMapDriver {
		records.Driver = driver.NewConfigMaps(d.clientset.CoreV1().ConfigMaps(o.StorageNamespace))
	}
	return &action.Configuration{
		RESTClientGetter: d.cluster.lookupGetter(), Releases: storage.Init(records), Log: d.logf,
		KubeClient:     client3{&kube.Client{Factory: d.factory(), Log: d.logf, Namespace: o.Namespace}, d},
		HookOutputFunc: func(_, _, _ string) io.Writer { return io.Discard },
	}, records
}

// history lacks the records that do not decode. It is false if Helm finds none at all.
func (helm3) history(d *deployment, config *action.Configuration) (history []revision, found bool, _ error) {
	releases, err := action.NewHistory(config).Run(d.options.Release)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, false, nil
	}
	for _, stored := range releases {
		read := revision{
			stored.Version, stored.Info.Status.String(), stored.Manifest, "", hooksOf3(stored),
			runtime.DeepCopyJSON(stored.Config),
		}
		if stored.Chart != nil && stored.Chart.Metadata != nil {
			read.chartVersion = stored.Chart.Metadata.Version
		}
		history = append(history, read)
	}
	return history, true, err
}

func hooksOf3(stored *release.Release) (hooks []storedHook) {
	for _, h := range stored.Hooks {
		hook := Hook{h.Path, h.Manifest, asStrings(h.Events)}
		hooks = append(hooks, storedHook{hook, h.Kind, h.Name, h.Weight, asStrings(h.DeletePolicies)})
	}
	return hooks
}

func (h helm3) manage(d *deployment) error {
	o := d.options
	config, _ := h.configure(d, nil)
	history, _, err := h.history(d, config)
	if err != nil {
		return err
	}
	switch d.expectStored(history); d.action {
	case rollback:
		back := action.NewRollback(config)
		back.Version, back.DisableHooks, back.MaxHistory = d.rollbackTo, o.NoHooks, o.MaxHistory
		back.Force, back.Wait = o.Force, o.Wait
		err = back.Run(o.Release)
	case uninstall:
		remove := action.NewUninstall(config)
		remove.DisableHooks, remove.DeletionPropagation = o.NoHooks, "background"
		_, err = remove.Run(o.Release)
	default:
		_, err = action.NewReleaseTesting(config).Run(o.Release)
	}
	return err
}

func (c chart3) template(d *deployment, values map[string]any) (map[string]string, error) {
	config, records := helm3{}.configure(d, values)
	server, err := d.cluster.Discovery.ServerVersion()
	apis, apisErr := action.GetVersionSet(d.cluster.Discovery)
	if err := errors.Join(err, apisErr); err != nil {
		return nil, err
	}
	config.Capabilities = &chartutil.Capabilities{
		KubeVersion: chartutil.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
		HelmVersion: chartutil.DefaultCapabilities.HelmVersion, APIVersions: apis,
	}
	c.offerRender(d, config, records)
	return d.run.Render(d.ctx, unchanged)
}

func (c chart3) preview(d *deployment, values map[string]any, on Capabilities) error {
	version, err := chartutil.ParseKubeVersion(on.KubeVersion)
	if err == nil {
		c.offerRender(d, &action.Configuration{Capabilities: &chartutil.Capabilities{
			KubeVersion: *version, HelmVersion: chartutil.DefaultCapabilities.HelmVersion, APIVersions: on.APIVersions,
		}}, &driver3{values: values})
	}
	return err
}

func (c chart3) offline(d *deployment, values map[string]any, on Capabilities) (err error) {
	config := &action.Configuration{Log: func(string, ...any) {}}
	c.offerRender(d, config, &driver3{values: values})
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace = d.options.Release, d.options.Namespace
	install.DryRun, install.ClientOnly, install.SkipSchemaValidation = true, true, d.options.SkipSchemaValidation
	install.APIVersions = on.APIVersions
	install.KubeVersion, err = chartutil.ParseKubeVersion(on.KubeVersion)
	if err := cmp.Or(err, checkInstallable(c.Metadata.Type)); err != nil {
		return err
	}
	rendered, err := install.Run(c.Chart, values)
	if err == nil {
		d.run.Manifest = rendered.Manifest
		d.run.keepHooks(hooksOf3(rendered))
	}
	return err
}

func (c chart3) deploy(d *deployment, values map[string]any) (err error) {
	o := d.options
	config, records := helm3{}.configure(d, values)
	c.offerRender(d, config, records)
	var postRenderer postrender.PostRenderer
	if d.cluster.PostRenderer != nil {
		postRenderer = d.cluster.PostRenderer
	} else if o.PostRenderer != "" {
		if postRenderer, err = postrender.NewExec(o.PostRenderer, o.PostRendererArgs...); err != nil {
			return d.abort(fmt.Errorf("--post-renderer: %w", err))
		}
	}
	history, found, err := helm3{}.history(d, config)
	if err != nil {
		return err
	}
	if replace := d.choose(history, found); !d.run.Upgrade {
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
	d.run.Values = sync.OnceValue(func() map[string]any {
		values, _ := chartutil.CoalesceValues(c.Chart, records.values)
		return values
	})
	d.run.offer(func(_ context.Context, how Alteration) (map[string]string, error) {
		given := overlay(records.values, how.Values)
		values, err := chartutil.ToRenderValuesWithSchemaValidation(c.Chart, given, chartutil.ReleaseOptions{
			Name: d.options.Release, Namespace: d.options.Namespace, Revision: d.templateRevision(),
			IsInstall: !d.run.Upgrade, IsUpgrade: d.run.Upgrade,
		}, config.Capabilities, !how.ChecksSchema || d.options.SkipSchemaValidation)
		if err != nil {
			return nil, err
		} else if how.Generous || len(how.APIs) > 0 {
			c.alterAPIs(values, how)
		}
		var renderer engine.Engine
		if d.cluster.Lookup != nil {
			renderer = engine.New(d.cluster.Lookup)
		}
		renderer.EnableDNS = d.options.EnableDNS
		return renderer.Render(c.rewritten(how.rewrite()), values)
	})
}

func (chart3) alterAPIs(context chartutil.Values, how Alteration) {
	real := context["Capabilities"].(*chartutil.Capabilities)
	context["Capabilities"] = struct {
		*chartutil.Capabilities
		APIVersions interface{ Has(string) bool }
	}{real, how.apis(real.APIVersions)}
}
