package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chartcheck/chartcheck/internal/support/testenv"
	"github.com/chartcheck/chartcheck/sandbox"
)

// server is the kube-apiserver of the targets, of the unmodified Helm and of chartcheck itself.
type server struct {
	// program is chartcheck, and binary the stock server that it starts in place of its own, if any.
	program, binary string
	// oldest and newest are the minors that it can act as.
	oldest, newest int
}

func chooseServer(t *testing.T) server {
	chosen := server{program: testenv.Program(t)}
	stock := os.Getenv("CHARTCHECK_TEST_APISERVER")
	if stock == "" {
		chosen.oldest, chosen.newest = sandbox.EmbeddedMinors()
		return chosen
	}
	binary, err := filepath.Abs(stock)
	if err != nil {
		t.Fatal(err)
	}
	version, err := exec.CommandContext(t.Context(), binary, "--version").Output()
	if err == nil {
		_, err = fmt.Sscanf(string(version), "Kubernetes v1.%d", &chosen.newest)
	}
	if err != nil {
		t.Fatalf("reading the version of %s: %v", binary, err)
	}
	chosen.binary, chosen.oldest = binary, chosen.newest
	return chosen
}

func (s server) options(minor int) sandbox.Options {
	return sandbox.Options{Program: s.program, Binary: s.binary, Minor: minor}
}

// meets gives scripts the conditions [stock], and [kube:1.N] for that version or a newer one.
func (s server) meets(condition string) (bool, error) {
	if condition == "stock" {
		return s.binary != "", nil
	}
	var minor int
	if _, err := fmt.Sscanf(condition, "kube:1.%d", &minor); err != nil {
		return false, fmt.Errorf("unknown condition %q", condition)
	}
	return s.newest >= minor, nil
}
