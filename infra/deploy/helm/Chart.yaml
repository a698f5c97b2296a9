apiVersion: v2
name: oncepost
description: Turns providers' webhooks into exactly one email per business fact, and keeps the evidence.
type: application
version: 0.1.0
appVersion: 0.1.0
