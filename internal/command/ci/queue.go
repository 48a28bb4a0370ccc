package ci

import (
	"sync"
)

// queue hands out cells so that a worker changes its cluster, and so reboots its sandbox, seldom.
type queue struct {
	mu     sync.Mutex
	groups []*group
}

// group is what is left to do on one cluster.
type group struct {
	cells   []*cell
	workers int
}

func newQueue(cells []*cell) *queue {
	q := &queue{}
	for _, cells := range byCluster(cells) {
		q.groups = append(q.groups, &group{cells: cells})
	}
	return q
}

// next stays in the worker's group while that has cells. The group is nil at the start, and when all is handed out.
func (q *queue) next(current *group) (*cell, *group) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if current == nil || len(current.cells) == 0 {
		if current = q.neediest(); current == nil {
			return nil, nil
		}
		current.workers++
	}
	next := current.cells[0]
	current.cells = current.cells[1:]
	return next, current
}

// neediest is the group with the fewest workers, and of those the one with the most cells.
func (q *queue) neediest() (best *group) {
	for _, g := range q.groups {
		if len(g.cells) > 0 && (best == nil || g.workers < best.workers ||
			g.workers == best.workers && len(g.cells) > len(best.cells)) {
			best = g
		}
	}
	return best
}
