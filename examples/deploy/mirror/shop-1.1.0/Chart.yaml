apiVersion: v2
name: shop
version: 1.1.0
