package embedded

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/version"
	policy "k8s.io/apiserver/pkg/admission/plugin/policy/generic"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/compatibility"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"

	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

// policyRefresh replaces the second that a new admission policy takes to come into force.
const policyRefresh = 25 * time.Millisecond

// runEmbedded is kube-apiserver's own main, less the start-up work that cannot change a verdict.
func runEmbedded(parent *parent, settings child.Settings, args []string) error {
	debug.SetGCPercent(200)
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	policy.SetPolicyRefreshIntervalForTests(policyRefresh)

	completed, err := parseFlags(parent, args)
	if err != nil {
		return err
	}
	if err := parent.send(clusterDefaults()); err != nil {
		return err
	}
	config, err := app.NewConfig(completed)
	if err != nil {
		return fmt.Errorf("configuring kube-apiserver: %w", err)
	}
	tune(config, settings)
	completedConfig, err := config.Complete()
	if err != nil {
		return fmt.Errorf("configuring kube-apiserver: %w", err)
	}
	server, err := app.CreateServerChain(completedConfig)
	if err != nil {
		return fmt.Errorf("building kube-apiserver: %w", err)
	}
	prepared, err := server.PrepareRun()
	if err != nil {
		return fmt.Errorf("preparing kube-apiserver: %w", err)
	}
	if err := parent.awaitSeeding(); err != nil {
		return err
	}
	return prepared.Run(parent.alive)
}

func parseFlags(parent *parent, args []string) (options.CompletedOptions, error) {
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
	completed, err := runOptions.Complete(parent.alive)
	if err != nil {
		return completed, err
	}
	return completed, errors.Join(completed.Validate()...)
}

func tune(config *app.Config, settings child.Settings) {
	core := config.KubeAPIs.ControlPlane.Generic
	extensions := &config.ApiExtensions.GenericConfig.Config
	aggregator := &config.Aggregator.GenericConfig.Config

	// The first two poll for a second to make what clusterDefaults has already sent.
	core.DisabledPostStartHooks.Insert("rbac/bootstrap-roles", "scheduling/bootstrap-system-priority-classes",
		"priority-and-fairness-config-producer")
	// envtest probes ten times a second, without credentials, until it gets an answer.
	aggregator.Authentication.Authenticator = union.New(aggregator.Authentication.Authenticator,
		anonymous.NewAuthenticator([]apiserver.AnonymousAuthCondition{{Path: "/healthz"}}))
	aggregator.EffectiveVersion = reportedVersion{aggregator.EffectiveVersion, settings.Version}
	if !settings.OpenAPI {
		core.SkipOpenAPIInstallation, extensions.SkipOpenAPIInstallation = true, true
		aggregator.OpenAPIConfig = nil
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
