package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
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
