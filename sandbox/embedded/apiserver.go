package embedded

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/admission"
	policy "k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/compatibility"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

// policyRefresh replaces the second that a new admission policy takes to come into force.
const policyRefresh = 25 * time.Millisecond

// runEmbedded is kube-apiserver's own main, less the start-up work that cannot change a verdict.
func runEmbedded(parent *parent, settings child.Settings, args []string) error {
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	policy.SetPolicyRefreshIntervalForTests(policyRefresh)

	completed, err := parseFlags(parent.alive, args)
	if err != nil {
		return err
	}
	if err := parent.send(clusterDefaults()); err != nil {
		return err
	}
	chain, schemas, err := build(completed, settings)
	if err != nil {
		return fmt.Errorf("building kube-apiserver: %w", err)
	}
	if settings.OpenAPI {
		prepared, err := chain.PrepareRun()
		if err != nil {
			return fmt.Errorf("preparing kube-apiserver: %w", err)
		} else if err := parent.awaitSeeding(nil); err != nil {
			return err
		}
		return prepared.Run(parent.alive)
	}
	chain.GenericAPIServer.Handler.NonGoRestfulMux.Handle(documentPath, schemas)
	// All that the chain's own PrepareRun adds is the gathering of OpenAPI documents.
	prepared := chain.GenericAPIServer.PrepareRun()
	if err := parent.awaitSeeding(localAPIs(schemas.builtIn)); err != nil {
		return err
	}
	return prepared.RunWithContext(parent.alive)
}

func build(flags options.CompletedOptions, settings child.Settings) (*aggregator.APIAggregator, *schemas, error) {
	converters, plugins := &converters{known: map[schema.GroupVersionKind]converter{}}, flags.Admission.GenericAdmission
	plugins.Decorators = slices.Insert(plugins.Decorators, 0, admission.Decorator(converters))
	configure := app.NewConfig
	if !settings.OpenAPI && !settings.HasOwnFlags {
		configure = newQuickConfig
	}
	config, err := configure(flags)
	if err != nil {
		return nil, nil, err
	}
	tune(config, settings)
	completed, err := config.Complete()
	if err != nil {
		return nil, nil, err
	}
	chain, err := app.CreateServerChain(completed)
	if err != nil {
		return nil, nil, err
	}
	converters.schemas, err = newSchemas(config.KubeAPIs.ControlPlane.Generic, chain.GenericAPIServer)
	return chain, converters.schemas, err
}

func parseFlags(ctx context.Context, args []string) (options.CompletedOptions, error) {
	runOptions := options.NewServerRunOptions()
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, set := range runOptions.Flags().FlagSets {
		flags.AddFlagSet(set)
	}
	if err := flags.Parse(args); err != nil {
		return options.CompletedOptions{}, err
	}
	if err := runOptions.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return options.CompletedOptions{}, err
	}
	completed, err := runOptions.Complete(ctx)
	if err != nil {
		return completed, err
	}
	return completed, errors.Join(completed.Validate()...)
}

func tune(config *app.Config, settings child.Settings) {
	core := config.KubeAPIs.ControlPlane.Generic
	extensions := &config.ApiExtensions.GenericConfig.Config
	outermost := &config.Aggregator.GenericConfig.Config

	core.DisabledPostStartHooks.Insert(
		// These take up to a second to make what the sandbox has already stored, or has switched off.
		"rbac/bootstrap-roles", "scheduling/bootstrap-system-priority-classes", "start-system-namespaces-controller",
		"bootstrap-controller", "start-kubernetes-service-cidr-controller",
		"priority-and-fairness-config-producer")
	outermost.EffectiveVersion = reportedVersion{outermost.EffectiveVersion, settings.Version}
	if settings.EstablishCRDs {
		extensions.RESTOptionsGetter = establishing{extensions.RESTOptionsGetter}
	}
	if !settings.OpenAPI {
		core.SkipOpenAPIInstallation, extensions.SkipOpenAPIInstallation = true, true
		// The sandbox allocates for the Services that it stores, and this loop would race with their deletion.
		core.DisabledPostStartHooks.Insert("start-service-ip-repair-controllers")
		// These keep records for other servers and programs.
		core.DisabledPostStartHooks.Insert("peer-endpoint-reconciler-controller",
			"start-kube-apiserver-identity-lease-controller", "start-kube-apiserver-identity-lease-garbage-collector",
			"start-cluster-authentication-info-controller", "start-legacy-token-tracking-controller")
	}
}

// reportedVersion changes /version alone, which without linker flags says v0.0.0-master.
type reportedVersion struct {
	compatibility.EffectiveVersion
	info version.Info
}

func (v reportedVersion) Info() *version.Info {
	return &v.info
}
