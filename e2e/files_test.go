package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// mode OCTAL FILE... checks the files' permissions, where the system has them.
func (s *scenario) mode(args []string) {
	for _, file := range args[1:] {
		info, err := os.Stat(s.MkAbs(file))
		s.Check(err)
		if got := fmt.Sprintf("%o", info.Mode().Perm()); got != args[0] && runtime.GOOS != "windows" {
			s.Fatalf("%s has mode %s", file, got)
		}
	}
}

// noise KIB FILE... fills each file with text of its own that hardly compresses.
func (s *scenario) noise(args []string) {
	size, err := strconv.Atoi(args[0])
	s.Check(err)
	source := rand.NewChaCha8([32]byte{})
	for _, file := range args[1:] {
		content := make([]byte, size*1024*3/4)
		_, err := source.Read(content)
		s.Check(err)
		s.Check(os.WriteFile(s.MkAbs(file), base64.StdEncoding.AppendEncode(nil, content), 0o644))
	}
}

// expand FILE... replaces the environment variables in files.
func (s *scenario) expand(args []string) {
	for _, file := range args {
		s.Check(os.WriteFile(s.MkAbs(file), []byte(os.Expand(s.ReadFile(file), s.Getenv)), 0o644))
	}
}

// replace FILE OLD NEW edits a file, which must have the old text.
func (s *scenario) replace(args []string) {
	text := s.ReadFile(args[0])
	if len(args) != 3 || !strings.Contains(text, args[1]) {
		s.Fatalf("usage: replace FILE OLD NEW, where the file has OLD")
	}
	s.Check(os.WriteFile(s.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
}
