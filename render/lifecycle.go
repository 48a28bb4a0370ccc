package render

import "context"

func (h *helm) Rollback(ctx context.Context, cluster Cluster, options Options, revision int) (*Run, error) {
	return h.manage(ctx, cluster, options, rollback, revision)
}

func (h *helm) Uninstall(ctx context.Context, cluster Cluster, options Options) (*Run, error) {
	return h.manage(ctx, cluster, options, uninstall, 0)
}

func (h *helm) Test(ctx context.Context, cluster Cluster, options Options) (*Run, error) {
	return h.manage(ctx, cluster, options, test, 0)
}

func (h *helm) manage(
	ctx context.Context, cluster Cluster, options Options, action helmAction, rollbackTo int,
) (*Run, error) {
	d, err := h.begin(ctx, cluster, options)
	if err != nil {
		return nil, err
	}
	// A rollback writes as an upgrade does.
	d.action, d.rollbackTo, d.run.Upgrade = action, rollbackTo, action == rollback
	d.run.Err = h.sdk.manage(d)
	if err := d.end(); err != nil {
		return nil, err
	}
	return d.run, nil
}
