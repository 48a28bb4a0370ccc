apiVersion: v2
name: broken
description: Four faults that helm template lets through.
version: 0.1.0
