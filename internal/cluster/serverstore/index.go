package serverstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	publicIndexBase = "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD"
	indexName       = "envtest-releases.yaml"
	maxIndexBytes   = 8 << 20
)

// index holds the archives by version and file name.
type index struct {
	Releases map[string]map[string]indexEntry `json:"releases"`
}

type indexEntry struct {
	SHA512   string `json:"hash"`
	SelfLink string `json:"selfLink"`
}

// listing is a release that can be downloaded.
type listing struct {
	release
	sha512 string
	url    *url.URL
}

func (s Store) lookUp(ctx context.Context, minor int) (listing, error) {
	base, err := s.baseURL()
	if err != nil {
		return listing{}, err
	}
	indexURL := base.JoinPath(indexName)
	var content bytes.Buffer
	if err := get(ctx, indexURL, &content, maxIndexBytes, func(int64, int64) {}); err != nil {
		return listing{}, err
	}
	var releases index
	if err := yaml.Unmarshal(content.Bytes(), &releases); err != nil {
		return listing{}, fmt.Errorf("%s is not an envtest index: %w", indexURL.Redacted(), err)
	}
	newest, entry := release{minor, anyPatch}, indexEntry{}
	for version, archives := range releases.Releases {
		r, stable := parseRelease(strings.TrimPrefix(version, "v"), minor)
		if candidate, listed := archives[r.archive()]; stable && listed && r.patch > newest.patch {
			newest, entry = r, candidate
		}
	}
	if newest.patch == anyPatch {
		return listing{}, fmt.Errorf("%s lists no stable 1.%d release for %s", indexURL.Redacted(), minor, platform)
	}

	// A mirror's index is a plain copy, whose links still lead to the public site.
	archiveURL := base.JoinPath(newest.archive())
	if s.Mirror == "" {
		if archiveURL, err = url.Parse(entry.SelfLink); err != nil {
			return listing{}, fmt.Errorf("the index's link to %s: %w", newest.archive(), err)
		}
	}
	return listing{release: newest, sha512: entry.SHA512, url: archiveURL}, nil
}

func (s Store) baseURL() (*url.URL, error) {
	if s.Mirror == "" {
		return url.Parse(publicIndexBase)
	}
	base, err := url.Parse(s.Mirror)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		// The parser's error would quote the URL, which may hold a password.
		return nil, errors.New("the mirror is not an http:// or https:// URL")
	}
	return base, nil
}
