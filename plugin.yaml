# The legacy format, which Helm 3 and Helm 4 both load. Helm 3 refuses any key that it does not know.
name: chartcheck
version: 0.1.0
usage: rehearse an install or upgrade on a throwaway API server
description: Say what helm upgrade --install would do on your cluster, without writing to it.
command: $HELM_PLUGIN_DIR/bin/chartcheck
hooks:
  install: sh "$HELM_PLUGIN_DIR/hack/build-plugin.sh"
  update: sh "$HELM_PLUGIN_DIR/hack/build-plugin.sh"
