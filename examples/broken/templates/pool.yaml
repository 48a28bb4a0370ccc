apiVersion: example.com/v1
kind: Pool
metadata:
  name: {{ .Release.Name }}
spec:
  min: {{ .Values.pool.min }}
  max: {{ .Values.pool.max }}
