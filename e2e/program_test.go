package e2e

import (
	"errors"
	"os/exec"
	"slices"
	"strconv"
)

// executeProgram starts the built program.
func (s *scenario) executeProgram(args []string) int {
	err := s.Exec(s.server.program, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	s.Check(err)
	return 0
}

// run returns chartcheck's exit status, and fails the script if it wrote to the target.
func (s *scenario) run(args []string) int {
	if s.server.binary != "" && slices.Contains([]string{"dryrun", "preflight", "ci", "plan", "sandbox"}, args[0]) {
		args = slices.Concat(args[:1], []string{"--server-binary", s.server.binary}, args[1:])
	}
	if s.target == nil {
		return s.execute(s, args)
	}
	s.target.takeWrites()
	status := s.execute(s, args)
	if writes := s.target.takeWrites(); len(writes) > 0 {
		s.Fatalf("chartcheck wrote to the target: %q", writes)
	}
	return status
}

// chartcheck ARG... runs chartcheck, which must succeed.
func (s *scenario) chartcheck(args []string) {
	s.exits(append([]string{"0"}, args...))
}

// exits STATUS ARG... runs chartcheck, which must exit with the status.
func (s *scenario) exits(args []string) {
	if status := s.run(args[1:]); strconv.Itoa(status) != args[0] {
		s.Fatalf("exit status %d, want %s", status, args[0])
	}
}
