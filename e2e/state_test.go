package e2e

import (
	"flag"
	"strconv"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/client-go/kubernetes"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

func (s *scenario) objects(files []string) (objects []sandbox.Object) {
	for _, file := range files {
		objects = append(objects, testenv.Objects(s.t, s.ReadFile(file))...)
	}
	return objects
}

// seed FILE... stores objects in the target as they are, with their status and no validation.
func (s *scenario) seed(args []string) {
	objects := s.objects(args)
	s.Check(s.target.Seed(s.t.Context(), objects...))
	for _, object := range objects {
		s.Check(s.target.Admit(s.t.Context(), object.Resource))
	}
}

// apply FILE... does what "kubectl apply --server-side --force-conflicts" does.
func (s *scenario) apply(args []string) {
	for _, object := range s.objects(args) {
		s.Check(s.target.Apply(s.t.Context(), "default", object.Unstructured))
	}
}

// deploy MAJOR RELEASE CHART [FLAG...] has the unmodified Helm install or upgrade a release in the target.
func (s *scenario) deploy(args []string) {
	major, err := strconv.Atoi(args[0])
	s.Check(err)
	outcome, err := s.target.Helm(s.t.Context(), major, s.helmCommand(args[1:]))
	s.Check(err)
	s.Check(outcome.Err)
}

// record [FLAG...] RELEASE MANIFEST stores a revision that Helm could not make on the target today.
func (s *scenario) record(args []string) {
	flags := flag.NewFlagSet("record", flag.ContinueOnError)
	namespace := flags.String("n", "default", "")
	revision := flags.Int("revision", 1, "")
	status := flags.String("status", "deployed", "")
	s.Check(flags.Parse(args))
	client, err := kubernetes.NewForConfig(s.target.Config())
	s.Check(err)
	metadata := &chart.Metadata{APIVersion: chart.APIVersionV2, Name: flags.Arg(0), Version: "0.1.0"}
	s.Check(storage.Init(driver.NewSecrets(client.CoreV1().Secrets(*namespace))).Create(&release.Release{
		Name: flags.Arg(0), Namespace: *namespace, Version: *revision, Manifest: s.ReadFile(flags.Arg(1)),
		Info: &release.Info{Status: release.Status(*status)}, Chart: &chart.Chart{Metadata: metadata},
	}))
}

// repair SHELL gives a shell each command that the last --fix-dir printed. They need kubectl.
func (s *scenario) repair(args []string) {
	repairs := s.report.Results[0].Repairs
	if repairs == nil {
		s.Fatalf("the last run wrote no repairs")
	}
	for _, step := range repairs.Steps {
		s.Check(s.Exec(args[0], "-c", step.Command))
	}
}
