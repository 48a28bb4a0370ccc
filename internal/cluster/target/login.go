package target

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"strings"
	"sync"

	"github.com/chartcheck/chartcheck/internal/kube/apipath"
	"github.com/chartcheck/chartcheck/internal/plan"
)

// Credential is what a kubeconfig's credential plugin gives: a token, or a certificate with its key in PEM.
type Credential struct {
	Token            string
	Certificate, Key []byte
}

// Login gets a connection's credential. It gets a new one if the last has the rejected token.
type Login func(ctx context.Context, connection plan.Connection, rejected string) (Credential, error)

// RunPlugin is a Login for a process that has the user's terminal. client-go keeps the credential
// for as long as it is good.
func RunPlugin(ctx context.Context, connection plan.Connection, rejected string) (Credential, error) {
	type outcome struct {
		credential Credential
		err        error
	}
	// A plugin that waits for the user does not heed the context.
	done := make(chan outcome, 1)
	go func() {
		credential, err := runPlugin(connection, rejected)
		done <- outcome{credential, err}
	}()
	select {
	case got := <-done:
		return got.credential, got.err
	case <-ctx.Done():
		return Credential{}, context.Cause(ctx)
	}
}

func runPlugin(connection plan.Connection, rejected string) (credential Credential, _ error) {
	cluster, err := loadKubeconfig(connection)
	if err != nil || cluster == nil {
		return credential, err
	}
	config, err := cluster.config.TransportConfig()
	if err != nil || config.WrapTransport == nil {
		return credential, err
	}
	// client-go shows the token only to a transport, and gets another when that answers 401.
	asker := config.WrapTransport(apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		credential.Token = strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
		if rejected != "" && credential.Token == rejected {
			rejected = ""
			return &http.Response{StatusCode: http.StatusUnauthorized}, nil
		}
		return &http.Response{StatusCode: http.StatusOK}, nil
	}))
	for status := 0; status != http.StatusOK; {
		response, err := asker.RoundTrip(&http.Request{Header: http.Header{}})
		if err != nil {
			return credential, err
		}
		status = response.StatusCode
	}
	if !config.HasCertCallback() {
		return credential, nil
	}
	pair, err := config.TLS.GetCertHolder.GetCert()
	if err != nil || pair == nil {
		return credential, err
	}
	for _, der := range pair.Certificate {
		block := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		credential.Certificate = append(credential.Certificate, block...)
	}
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	credential.Key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	return credential, err
}

// bearer sends the token that a Login gives, and renews it when the target turns it down.
type bearer struct {
	renew func(ctx context.Context, rejected string) (Credential, error)
	mutex sync.Mutex
	token string
}

// logIn puts a credential in place of the plugin.
func (c *cluster) logIn(ctx context.Context, connection plan.Connection, login Login) error {
	if c.config.ExecProvider == nil || login == nil {
		return nil
	}
	credential, err := login(ctx, connection, "")
	if c.config.ExecProvider = nil; credential.Certificate != nil {
		c.config.CertData, c.config.KeyData = credential.Certificate, credential.Key
	}
	if credential.Token != "" {
		c.bearer = &bearer{token: credential.Token, renew: func(ctx context.Context, old string) (Credential, error) {
			return login(ctx, connection, old)
		}}
	}
	return err
}

// current returns the token, which is a new one if it was the rejected one.
func (b *bearer) current(ctx context.Context, rejected string) (string, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.token == rejected {
		credential, err := b.renew(ctx, rejected)
		if err != nil {
			return "", err
		}
		b.token = credential.Token
	}
	return b.token, nil
}

func (b *bearer) wrap(next http.RoundTripper) http.RoundTripper {
	return apipath.RoundTripper(func(request *http.Request) (*http.Response, error) {
		for rejected := ""; ; {
			token, err := b.current(request.Context(), rejected)
			if err != nil {
				return nil, err
			}
			request = request.Clone(request.Context())
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := next.RoundTrip(request)
			if err != nil || response.StatusCode != http.StatusUnauthorized || rejected != "" {
				return response, err
			}
			rejected = token
		}
	})
}
