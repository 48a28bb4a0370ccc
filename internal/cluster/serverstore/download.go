package serverstore

import (
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
)

const (
	// maxArchiveBytes is about ten times a real archive.
	maxArchiveBytes = 512 << 20
	barWidth        = 20
)

func (s Store) download(ctx context.Context, listed listing, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	hash := sha512.New()
	shown := ""
	err = get(ctx, listed.url, io.MultiWriter(file, hash), maxArchiveBytes, func(done, total int64) {
		if text := "downloading kube-apiserver " + listed.String() + " " + bar(done, total); text != shown {
			shown = text
			s.progress(text)
		}
	})
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if !strings.EqualFold(hex.EncodeToString(hash.Sum(nil)), listed.sha512) {
		return fmt.Errorf("%s does not have the SHA-512 checksum that the index lists", listed.url.Redacted())
	}
	return nil
}

// get copies the answer to w. The total that it reports is -1 when the server does not say.
func get(ctx context.Context, source *url.URL, w io.Writer, limit int64, report func(done, total int64)) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.String(), nil)
	if err != nil {
		return err
	}
	// Otherwise a mirror that labels a .tar.gz as gzip-encoded has it unpacked on the way, and its checksum fails.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d %s",
			source.Redacted(), response.StatusCode, http.StatusText(response.StatusCode))
	}
	counter := &countingWriter{total: response.ContentLength, report: report}
	size, err := io.Copy(io.MultiWriter(w, counter), io.LimitReader(response.Body, limit+1))
	if err != nil {
		return fmt.Errorf("download %s: %w", source.Redacted(), err)
	}
	if size > limit {
		return fmt.Errorf("%s is larger than %d MiB", source.Redacted(), limit>>20)
	}
	return nil
}

type countingWriter struct {
	done, total int64
	report      func(done, total int64)
}

func (c *countingWriter) Write(p []byte) (int, error) {
	c.done += int64(len(p))
	c.report(c.done, c.total)
	return len(p), nil
}

func bar(done, total int64) string {
	if total <= 0 {
		return fmt.Sprintf("%d MiB", done>>20)
	}
	filled := strings.Repeat("=", int(min(done, total)*barWidth/total))
	return fmt.Sprintf("[%-*s] %d%% of %d MiB", barWidth, filled, done*100/total, total>>20)
}
