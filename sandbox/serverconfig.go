package sandbox

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/chartcheck/chartcheck/sandbox/internal/child"
)

const (
	loopback      = "127.0.0.1"
	adminUID      = "admin"
	tokenFile     = "tokens.csv"
	egressFile    = "egress.yaml"
	admissionFile = "admission.yaml"
	// podSecurityAlphaMinor has Pod Security admission, but switched off.
	podSecurityAlphaMinor = 22
)

// egressConfig sends every outgoing call to a socket in the sandbox's folder, which only Options.Egress serves.
const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
  - {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`

const admissionConfig = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: PodSecurity
    configuration:
      apiVersion: pod-security.admission.config.k8s.io/%s
      kind: PodSecurityConfiguration
      defaults: {enforce: %q}
`

func (s *Sandbox) serverArguments(options Options, port string) (arguments []string) {
	flags := map[string]string{
		child.DirFlag: s.dir.Path,
		// The child works in the folder, whose path would not survive being a URL in a list.
		"etcd-servers":                     "unix://" + etcdSocket,
		"secure-port":                      port,
		"cert-dir":                         s.dir.Path,
		"authorization-mode":               "RBAC",
		"allow-privileged":                 "true",
		"advertise-address":                loopback,
		"endpoint-reconciler-type":         "none",
		"tls-cert-file":                    s.dir.Join(child.Certificate),
		"tls-private-key-file":             s.dir.Join(child.Key),
		"service-account-issuer":           "https://kubernetes.default.svc",
		"service-account-key-file":         s.dir.Join(child.Key),
		"service-account-signing-key-file": s.dir.Join(child.Key),
		"service-cluster-ip-range":         strings.Join(s.services.cidrTexts(), ","),
		"service-node-port-range":          s.services.ports.String(),
		"watch-cache":                      "false",
		"enable-priority-and-fairness":     "false",
		"max-requests-inflight":            "0",
		"max-mutating-requests-inflight":   "0",
		"etcd-count-metric-poll-period":    "0",
		"profiling":                        "false",
	}
	if _, newest := EmbeddedMinors(); options.Binary == "" && s.minor != newest {
		flags["emulated-version"] = fmt.Sprintf("1.%d", s.minor)
	}
	if options.PodSecurity != "" {
		flags["admission-control-config-file"] = s.dir.Join(admissionFile)
	}
	if options.PodSecurity != "" && s.minor == podSecurityAlphaMinor {
		flags["feature-gates"] = "PodSecurity=true"
	}
	maps.Copy(flags, options.Flags)
	// These come last so that no option can lift them.
	maps.Copy(flags, map[string]string{
		"bind-address":                loopback,
		"anonymous-auth":              "false",
		"token-auth-file":             s.dir.Join(tokenFile),
		"egress-selector-config-file": s.dir.Join(egressFile),
	})
	if options.Egress == nil {
		flags["disable-admission-plugins"] = "MutatingAdmissionWebhook,ValidatingAdmissionWebhook"
	}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		arguments = append(arguments, "--"+name+"="+flags[name])
	}
	return arguments
}

// writeServerFiles returns the administrator's configuration for the server that will read them.
func (s *Sandbox) writeServerFiles(options Options, port string) (*rest.Config, error) {
	certificate, key, err := servingCertificate()
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal(child.Settings{
		Binary: options.Binary, Version: *cmp.Or(options.Version, &s.version),
		OpenAPI: options.OpenAPI, EstablishCRDs: options.EstablishCRDs, HasOwnFlags: len(options.Flags) > 0,
	})
	if err != nil {
		return nil, err
	}
	podSecurityAPI := "v1"
	if s.minor == podSecurityAlphaMinor {
		podSecurityAPI = "v1alpha1"
	} else if s.minor < 25 {
		podSecurityAPI = "v1beta1"
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		child.Certificate:  certificate,
		child.Key:          key,
		child.SettingsFile: settings,
		tokenFile:          []byte(token + ",admin," + adminUID + ",system:masters\n"),
		egressFile:         fmt.Appendf(nil, egressConfig, s.dir.Join(egressSocket)),
		admissionFile:      fmt.Appendf(nil, admissionConfig, podSecurityAPI, options.PodSecurity),
	} {
		if err := os.WriteFile(s.dir.Join(name), content, 0o600); err != nil {
			return nil, err
		}
	}
	return &rest.Config{
		Host:               "https://" + net.JoinHostPort(loopback, port),
		BearerToken:        token,
		TLSClientConfig:    rest.TLSClientConfig{CAData: certificate},
		Proxy:              func(*http.Request) (*url.URL, error) { return nil, nil },
		QPS:                -1,
		DisableCompression: true,
		WarningHandler:     rest.NoWarnings{},
	}, nil
}

// servingCertificate uses ECDSA: the RSA keys that client-go's helper makes take 0.1 s each.
func servingCertificate() (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "chartcheck sandbox"},
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		DNSNames:              []string{webhookHost},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, nil, err
	}
	if certificate, err = cert.EncodeCertificates(&x509.Certificate{Raw: der}); err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return certificate, key, err
}
