apiVersion: v2
name: shop
description: An example of an application that has two MongoDB replica sets as dependencies
type: application
version: 1.0.0
dependencies:
  - { name: mongo, alias: orders, version: ">=0.0.0-0", repository: "file://../chart", condition: orders.enabled }
  - { name: mongo, alias: sessions, version: ">=0.0.0-0", repository: "file://../chart", condition: sessions.enabled }
