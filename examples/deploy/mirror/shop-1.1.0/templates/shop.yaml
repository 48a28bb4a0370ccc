apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels:
    helm.sh/chart: shop-{{ .Chart.Version }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: example.com/shop:{{ .Chart.Version }}
---
apiVersion: example.com/v1
kind: Queue
metadata:
  name: orders
  labels:
    helm.sh/chart: shop-{{ .Chart.Version }}
spec:
  partitions: {{ .Values.orders.partitions }}
