apiVersion: v2
name: widgets
description: A CRD, a custom resource of it, and a Deployment.
version: 0.1.0
