package render

import "maps"

// rereading hands the answer to chartcheck's own query of a release's history on to Helm's first,
// which is the same. Each would decode every record.
type rereading[Release any] struct {
	labels   map[string]string
	releases []Release
	// isOver is set by the second query, or by a new revision. Helm changes the releases that it is given.
	isOver bool
}

func (r *rereading[Release]) query(
	labels map[string]string, real func(map[string]string) ([]Release, error),
) (_ []Release, err error) {
	if r.labels == nil && !r.isOver {
		r.labels = maps.Clone(labels)
		r.releases, err = real(labels)
		r.isOver = err != nil
		return r.releases, err
	}
	isSame := !r.isOver && maps.Equal(labels, r.labels)
	if r.isOver = true; isSame {
		return r.releases, nil
	}
	return real(labels)
}
