apiVersion: v2
name: shoal
description: A remote shuffle service
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.25.0-0'
