package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/chartcheck/chartcheck/internal/support/abandon"
)

// Store keeps remote charts in a folder, by version and digest. It asks the repository for the
// digest each time, as a version can be published again. It is safe for concurrent use.
type Store struct {
	Dir string
	// Log receives Helm's account of each download. It may be nil.
	Log io.Writer

	// indexes has a function for each repository that reads its index once.
	indexes sync.Map
}

// Stored is a chart's archive on this machine.
type Stored struct {
	Path string
	// Unconfirmed is the reason why the repository could not be asked, where an earlier copy is used.
	Unconfirmed error
}

// AddedRepository finds a repository that "helm repo add" knows, by its name, its URL or that of an
// archive below it. The source gains its credentials, and but for an archive its address.
func AddedRepository(source Source, nameOrURL string) (_ Source, found bool) {
	added, _ := repo.LoadFile(helm3{}.settings(source).RepositoryConfig) // empty when there is no file
	for _, entry := range added.Repositories {
		address := strings.TrimSuffix(entry.URL, "/")
		if entry.Name == nameOrURL || address == strings.TrimSuffix(nameOrURL, "/") {
			source.Repo = entry.URL
		} else if nameOrURL != source.Ref || !strings.HasPrefix(nameOrURL, address+"/") {
			continue
		}
		if source.Username == "" {
			source.Username, source.Password = entry.Username, entry.Password
		}
		source.CertFile, source.KeyFile = cmp.Or(source.CertFile, entry.CertFile), cmp.Or(source.KeyFile, entry.KeyFile)
		source.CAFile = cmp.Or(source.CAFile, entry.CAFile)
		source.InsecureSkipTLSVerify = source.InsecureSkipTLSVerify || entry.InsecureSkipTLSverify
		source.PassCredentials = source.PassCredentials || entry.PassCredentialsAll
		return source, true
	}
	return source, false
}

// Fetch takes a chart's name with its Repo, a URL or an oci:// reference.
func (s *Store) Fetch(ctx context.Context, source Source) (Stored, error) {
	if source.Version == "" && source.Devel {
		source.Version = ">0.0.0-0"
	}
	return abandon.OnEnd(ctx, func() (Stored, error) { return s.fetch(source) })
}

func (s *Store) fetch(source Source) (Stored, error) {
	folder := filepath.Join(s.Dir, digestOf([]byte(source.Repo+"\n"+source.Ref+"\n"+source.Version)))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return Stored{}, fmt.Errorf("making the folder for downloaded charts: %w", err)
	}
	exact, digest, err := s.resolve(source, folder)
	if err != nil {
		kept, _ := filepath.Glob(filepath.Join(folder, "*.tgz"))
		if _, isUnreachable := errors.AsType[*net.OpError](err); isUnreachable && len(kept) == 1 && !source.Verify {
			return Stored{Path: kept[0], Unconfirmed: err}, nil
		}
		return Stored{}, err
	}
	archive := func(digest string) string { return filepath.Join(folder, digestOf([]byte(digest))+".tgz") }
	if _, err := os.Stat(archive(digest)); err == nil && digest != "" && !source.Verify {
		return Stored{Path: archive(digest)}, nil
	}
	// Helm names a download after the chart alone, and another may be under way.
	if exact.RepositoryCache, err = os.MkdirTemp(folder, "download-"); err != nil {
		return Stored{}, err
	}
	defer os.RemoveAll(exact.RepositoryCache)
	// The source has its credentials, and Helm would otherwise want each added repository's index.
	exact.RepositoryConfig = filepath.Join(exact.RepositoryCache, "none.yaml")
	downloaded, err := download3(exact, cmp.Or(s.Log, io.Discard))
	if err != nil {
		return Stored{}, err
	} else if !strings.Contains(downloaded, filepath.Base(exact.RepositoryCache)) {
		return Stored{}, fmt.Errorf("its address is also the name of the file %s", downloaded)
	}
	if !registry.IsOCI(exact.Ref) {
		// Helm does not hold an archive to its index, so it is kept under what it really is.
		data, err := os.ReadFile(downloaded)
		if digest = digestOf(data); err != nil {
			return Stored{}, err
		}
	}
	outdated, _ := filepath.Glob(filepath.Join(folder, "*.tgz"))
	for _, file := range outdated {
		if file != archive(digest) {
			_ = os.Remove(file) // It only takes room.
		}
	}
	return Stored{Path: archive(digest)}, os.Rename(downloaded, archive(digest))
}

// download3 turns to Helm 4 for a scheme that only a plugin in its format knows.
func download3(source Source, log io.Writer) (string, error) {
	if scheme := schemeOf(source.Ref); (helm3{}).downloader(source, scheme) == nil {
		return helm4{}.locate(source, log)
	}
	return helm3{}.locate(source, log)
}

func digestOf(data []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// resolve returns the source of one archive, and the digest that its repository gives, if any.
func (s *Store) resolve(source Source, scratch string) (exact Source, digest string, _ error) {
	if registry.IsOCI(source.Ref) {
		digest, err := s.manifestDigest(source)
		return source, digest, err
	} else if source.Repo == "" {
		return source, "", nil
	}
	read, _ := s.indexes.LoadOrStore([2]string{source.Repo, source.Username},
		sync.OnceValues(func() (*repo.IndexFile, error) { return readIndex(source, scratch) }))
	index, err := read.(func() (*repo.IndexFile, error))()
	if err != nil {
		return source, "", err
	}
	listed, err := index.Get(source.Ref, source.Version)
	if err != nil || len(listed.URLs) == 0 {
		return source, "", errors.New("the repository does not list it")
	}
	exact = source
	if exact.Ref, err = repo.ResolveReferenceURL(source.Repo, listed.URLs[0]); err != nil {
		return source, "", err
	}
	if exact.Repo, exact.Version = "", listed.Version; !source.PassCredentials && !isSameHost(source.Repo, exact.Ref) {
		exact.Username, exact.Password = "", ""
	}
	return exact, strings.TrimPrefix(listed.Digest, "sha256:"), nil
}

func isSameHost(address, other string) bool {
	first, err := url.Parse(address)
	second, otherErr := url.Parse(other)
	return err == nil && otherErr == nil && first.Scheme == second.Scheme && first.Host == second.Host
}

func readIndex(source Source, scratch string) (*repo.IndexFile, error) {
	client, err := repo.NewChartRepository(&repo.Entry{
		Name: "index", URL: source.Repo, Username: source.Username, Password: source.Password,
		CertFile: source.CertFile, KeyFile: source.KeyFile, CAFile: source.CAFile,
		InsecureSkipTLSverify: source.InsecureSkipTLSVerify, PassCredentialsAll: source.PassCredentials,
	}, append(getter.All(helm3{}.settings(source)), pluginOfHelm4(source, source.Repo)...))
	if err != nil {
		return nil, err
	}
	if client.CachePath, err = os.MkdirTemp(scratch, "index-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(client.CachePath)
	file, err := client.DownloadIndexFile()
	if err != nil {
		return nil, err
	}
	return repo.LoadIndexFile(file)
}

func (s *Store) manifestDigest(source Source) (string, error) {
	client, err := helm3{}.registryClient(source, cmp.Or(s.Log, io.Discard))
	address, addressErr := url.Parse(source.Ref)
	if err := errors.Join(err, addressErr); err != nil {
		return "", err
	}
	if address, err = client.ValidateReference(source.Ref, source.Version, address); err != nil {
		return "", err
	}
	// A tag cannot hold the plus sign of a version.
	manifest, err := client.Resolve(path.Join(address.Host, strings.ReplaceAll(address.Path, "+", "_")))
	return manifest.Digest.String(), err
}
