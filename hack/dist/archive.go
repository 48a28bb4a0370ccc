package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

const checksumsFile = "checksums.txt"

// writeArchive packs in memory, so that a failure leaves no half archive to be checksummed.
func writeArchive(name string, files fs.FS, pack func(io.Writer, fs.FS) error) error {
	var packed bytes.Buffer
	if err := pack(&packed, files); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, packed.Bytes(), 0o644)
}

func packZip(w io.Writer, files fs.FS) error {
	archive := zip.NewWriter(w)
	return errors.Join(archive.AddFS(files), archive.Close())
}

// packTarGz writes its own headers: tar's AddFS would record the builder's user and umask.
func packTarGz(w io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{
				Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: info.ModTime(),
			})
		}
		header := &tar.Header{Name: name, Mode: 0o644, Size: info.Size(), ModTime: info.ModTime()}
		if path.Base(path.Dir(name)) == "bin" {
			header.Mode = 0o755
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	return errors.Join(err, archive.Close(), compressed.Close())
}

// writeChecksums lists every archive in dir, in sha256sum's format.
func writeChecksums(dir string) error {
	files := os.DirFS(dir)
	names, err := fs.Glob(files, "chartcheck-*")
	if err != nil {
		return err
	}
	var list []byte
	for _, name := range names {
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(content), name)
	}
	return os.WriteFile(filepath.Join(dir, checksumsFile), list, 0o644)
}
