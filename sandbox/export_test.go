package sandbox

import (
	"context"
	"errors"
	"slices"
	"strconv"
)

// Canary lets a test drive one canary.
type Canary struct {
	// Watches is the first resource that it stands for.
	Watches string
	// Await writes a new token and waits for it.
	Await func(context.Context) (token string, err error)
	// Sees sends one probe for the token.
	Sees func(ctx context.Context, token string) (seen bool, answer string, err error)
}

func (s *Sandbox) Canaries() []Canary {
	c := s.canaries
	var all []Canary
	for _, canary := range slices.Concat(c.admission, c.rights) {
		all = append(all, Canary{
			Watches: canary.watches[0].Resource,
			Await: func(ctx context.Context) (string, error) {
				if !c.serves(ctx, canary) {
					return "", errors.New("not served")
				}
				err := c.await(ctx, canary)
				return strconv.Itoa(100001 + 2*c.serial), err
			},
			Sees: func(ctx context.Context, token string) (bool, string, error) {
				answer, err := c.ask(ctx, canary.probe, token)
				return canary.seen(answer, token), answer, err
			},
		})
	}
	return all
}

func (s *Sandbox) Dir() string {
	return s.dir.Path
}
