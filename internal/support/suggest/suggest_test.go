package suggest

import (
	"slices"
	"testing"
)

func TestClosest(t *testing.T) {
	candidates := []string{
		"replicas", "kubeVersion", "policies", "env", "port", "ports", "size", "image", "imagePullPolicy",
		"requests", "größe", "tag", "host", "post",
	}
	for word, want := range map[string]string{
		"Replicas":        "replicas",
		"replica":         "replicas",
		"replcias":        "replicas",
		"kube_version":    "kubeVersion",
		"policy":          "policies",
		"envs":            "env",
		"Port":            "port",
		"szie":            "size",
		"imagePulPolcy":   "imagePullPolicy",
		"gröse":           "größe",
		"most":            "host", // ties go to the first in the alphabet
		"tap":             "",
		"name":            "",
		"resources":       "",
		"imagePullSecret": "",
		"size":            "",
		"":                "",
	} {
		for range 2 {
			if got, ok := Closest(word, candidates); got != want || ok != (want != "") {
				t.Errorf("Closest(%q) = %q, %v; want %q", word, got, ok, want)
			}
			slices.Reverse(candidates)
		}
	}
}
