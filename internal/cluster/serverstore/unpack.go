package serverstore

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxUnpackedBytes is about ten times what a real archive holds.
const maxUnpackedBytes = 2 << 30

// unpack keeps etcd and kubectl too, because setup-envtest takes any folder that exists for a whole release.
func unpack(ctx context.Context, archive, dest string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dest, 0o755); err != nil {
		return err
	}

	programs := []string{"kube-apiserver", "etcd", "kubectl"}
	entries := tar.NewReader(io.LimitReader(unzipped, maxUnpackedBytes))
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		name := path.Base(header.Name)
		if header.Typeflag == tar.TypeReg && slices.Contains(programs, strings.TrimSuffix(name, ".exe")) {
			if err := writeProgram(filepath.Join(dest, name), entries); err != nil {
				return err
			}
		}
	}
	if !holdsServer(dest) {
		return fmt.Errorf("it holds no %s", serverName())
	}
	return nil
}

// writeProgram syncs, so that a power cut cannot leave a published folder with a short file.
func writeProgram(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
