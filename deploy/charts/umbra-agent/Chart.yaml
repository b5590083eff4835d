apiVersion: v2
name: umbra-agent
description: Joins a cluster to an Umbra hub
type: application
version: 0.1.0
appVersion: 0.1.0
