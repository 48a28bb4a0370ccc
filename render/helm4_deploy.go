package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/postrenderer"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/runtime"
)

func (helm4) configure(d *deployment, values map[string]any) (*action.Configuration, *driver4) {
	o := d.options
	kube.ManagedFieldsManager = o.FieldManager
	secrets := driver.NewSecrets(d.clientset.CoreV1().Secrets(o.StorageNamespace))
	records := &driver4{Driver: secrets, d: d, values: values}
	if o.ConfigMapDriver {
		records.Driver = driver.NewConfigMaps(d.clientset.CoreV1().ConfigMaps(o.StorageNamespace))
	}
	log := slog.NewTextHandler(d.cluster.Log, &slog.HandlerOptions{Level: slog.LevelDebug})
	client := &kube.Client{Factory: d.factory(), Namespace: o.Namespace}
	client.SetLogger(log)
	config := action.NewConfiguration(action.ConfigurationSetLogger(log))
	config.RESTClientGetter, config.Releases = d.cluster.lookupGetter(), storage.Init(records)
	config.KubeClient = client4{client, d}
	config.HookOutputFunc = func(_, _, _ string) io.Writer { return io.Discard }
	return config, records
}

// history lacks the records that do not decode. It is false if Helm finds none at all.
func (helm4) history(d *deployment, config *action.Configuration) (history []revision, found bool, _ error) {
	releases, err := action.NewHistory(config).Run(d.options.Release)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, false, nil
	}
	for _, each := range releases {
		if stored, isV1 := each.(*releasev1.Release); isV1 {
			read := revision{
				stored.Version, stored.Info.Status.String(), stored.Manifest, "", hooksOf4(stored),
				runtime.DeepCopyJSON(stored.Config),
			}
			if stored.Chart != nil && stored.Chart.Metadata != nil {
				read.chartVersion = stored.Chart.Metadata.Version
			}
			history = append(history, read)
		}
	}
	return history, true, err
}

func hooksOf4(stored *releasev1.Release) (hooks []storedHook) {
	for _, h := range stored.Hooks {
		hook := Hook{h.Path, h.Manifest, asStrings(h.Events)}
		hooks = append(hooks, storedHook{hook, h.Kind, h.Name, h.Weight, asStrings(h.DeletePolicies)})
	}
	return hooks
}

func (h helm4) manage(d *deployment) error {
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
		back.ForceReplace, back.ForceConflicts = o.Force, o.ForceConflicts
		back.ServerSideApply = cmp.Or(o.ServerSide, "auto")
		return back.Run(o.Release)
	case uninstall:
		remove := action.NewUninstall(config)
		remove.DisableHooks, remove.DeletionPropagation = o.NoHooks, "background"
		_, err = remove.Run(o.Release)
		return err
	}
	_, cleanUp, err := action.NewReleaseTesting(config).Run(o.Release)
	return errors.Join(err, cleanUp())
}

func (c chart4) template(d *deployment, values map[string]any) (map[string]string, error) {
	config, records := helm4{}.configure(d, values)
	server, err := d.cluster.Discovery.ServerVersion()
	apis, apisErr := action.GetVersionSet(d.cluster.Discovery)
	if err := errors.Join(err, apisErr); err != nil {
		return nil, err
	}
	config.Capabilities = &common.Capabilities{
		KubeVersion: common.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor},
		HelmVersion: common.DefaultCapabilities.HelmVersion, APIVersions: apis,
	}
	c.offerRender(d, config, records)
	return d.run.Render(d.ctx, unchanged)
}

func (c chart4) preview(d *deployment, values map[string]any, on Capabilities) error {
	version, err := common.ParseKubeVersion(on.KubeVersion)
	if err == nil {
		c.offerRender(d, &action.Configuration{Capabilities: &common.Capabilities{
			KubeVersion: *version, HelmVersion: common.DefaultCapabilities.HelmVersion, APIVersions: on.APIVersions,
		}}, &driver4{values: values})
	}
	return err
}

func (c chart4) offline(d *deployment, values map[string]any, on Capabilities) (err error) {
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	c.offerRender(d, config, &driver4{values: values})
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace = d.options.Release, d.options.Namespace
	install.DryRunStrategy, install.SkipSchemaValidation = action.DryRunClient, d.options.SkipSchemaValidation
	install.APIVersions = on.APIVersions
	install.KubeVersion, err = common.ParseKubeVersion(on.KubeVersion)
	if err := cmp.Or(err, checkInstallable(c.Metadata.Type)); err != nil {
		return err
	}
	made, err := install.Run(c.Chart, values)
	if rendered, isV1 := made.(*releasev1.Release); err == nil && isV1 {
		d.run.Manifest = rendered.Manifest
		d.run.keepHooks(hooksOf4(rendered))
	}
	return err
}

func (c chart4) deploy(d *deployment, values map[string]any) (err error) {
	o := d.options
	config, records := helm4{}.configure(d, values)
	c.offerRender(d, config, records)
	if o.Force && o.ForceConflicts {
		// The helm command checks this, and its SDK only in an upgrade.
		return errors.New("--force-replace and --force-conflicts cannot be used together")
	}
	var postRenderer postrenderer.PostRenderer
	strategy := cmp.Or(action.PostRenderStrategy(o.PostRenderStrategy), action.PostRenderStrategyCombined)
	if d.cluster.PostRenderer != nil {
		postRenderer = d.cluster.PostRenderer
	} else if o.PostRenderer != "" {
		postRenderer, err = postrenderer.NewPostRendererPlugin(cli.New(), o.PostRenderer, o.PostRendererArgs...)
		if err != nil {
			return d.abort(fmt.Errorf("--post-renderer: Helm 4 takes the name of a post-renderer plugin: %w", err))
		}
	}
	history, found, err := helm4{}.history(d, config)
	if err != nil {
		return err
	}
	if replace := d.choose(history, found); !d.run.Upgrade {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.Replace = o.Release, o.Namespace, replace
		install.CreateNamespace, install.SkipCRDs, install.DisableHooks = o.CreateNamespace, o.SkipCRDs, o.NoHooks
		install.SkipSchemaValidation = o.SkipSchemaValidation
		install.DisableOpenAPIValidation = o.DisableOpenAPIValidation
		install.EnableDNS, install.TakeOwnership, install.ForceReplace = o.EnableDNS, o.TakeOwnership, o.Force
		install.Description, install.Labels, install.PostRenderer = o.Description, o.Labels, postRenderer
		install.ServerSideApply, install.ForceConflicts = o.ServerSide != "false", o.ForceConflicts
		d.run.ServerSide, install.PostRenderStrategy = install.ServerSideApply, strategy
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
	upgrade.PostRenderStrategy = strategy
	_, err = upgrade.Run(o.Release, c.Chart, values)
	return err
}

func (c chart4) offerRender(d *deployment, config *action.Configuration, records *driver4) {
	d.run.Values = sync.OnceValue(func() map[string]any {
		values, _ := util.CoalesceValues(c.Chart, records.values)
		return values
	})
	d.run.offer(func(ctx context.Context, how Alteration) (map[string]string, error) {
		given := overlay(records.values, how.Values)
		values, err := util.ToRenderValuesWithSchemaValidation(c.Chart, given, common.ReleaseOptions{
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
		return renderer.RenderWithContext(ctx, c.rewritten(how.rewrite()), values)
	})
}

func (chart4) alterAPIs(context common.Values, how Alteration) {
	real := context["Capabilities"].(*common.Capabilities)
	context["Capabilities"] = struct {
		*common.Capabilities
		APIVersions interface{ Has(string) bool }
	}{real, how.apis(real.APIVersions)}
}
