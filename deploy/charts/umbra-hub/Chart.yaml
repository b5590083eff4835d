apiVersion: v2
name: umbra-hub
description: One Kubernetes endpoint for a fleet of clusters
type: application
version: 0.1.0
appVersion: 0.1.0
