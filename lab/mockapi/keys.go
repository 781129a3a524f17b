package mockapi

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2/jws" //nolint:staticcheck // it verifies what oauth2/jwt signs
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var accountKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

// ServiceAccountKey is the key file of the one service account that the Google mock knows.
func ServiceAccountKey() string {
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(accountKey()))})
	return string(must(json.Marshal(map[string]string{
		"type": "service_account", "client_email": "agent@" + Project + ".iam.gserviceaccount.com",
		"private_key": string(key), "private_key_id": "1", "token_uri": "https://" + tokenHost + "/token",
	})))
}

// SingleUseAssertion is a JWT that can be exchanged once.
func SingleUseAssertion(jti string) string {
	claims := must(json.Marshal(map[string]string{"sub": "mock", "jti": jti}))
	return "eyJhbGciOiJSUzI1NiJ9." + base64.RawURLEncoding.EncodeToString(claims) + ".c2lnbmF0dXJl"
}

func jtiOf(assertion string) string {
	claims, _ := base64.RawURLEncoding.DecodeString(strings.Split(assertion, ".")[1]) // it is the one that a test has set
	return gjson.GetBytes(claims, "jti").Str
}

func checkGoogleAssertion(assertion string) error {
	claims, err := jws.Decode(assertion)
	if err != nil || claims.Scope != "https://www.googleapis.com/auth/cloud-platform" || claims.Aud != "https://"+tokenHost+"/token" {
		return errors.New("the assertion has the wrong claims")
	}
	return jws.Verify(assertion, &accountKey().PublicKey)
}

// StartTLS serves on loopback, under a new certificate that names every mock's host.
func StartTLS(handler http.Handler) *httptest.Server {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		DNSNames: []string{anthropicHost, bedrockHost, vertexHost, globalHost, tokenHost, iamHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		Subject:  pkix.Name{CommonName: "mock providers"},
		NotAfter: time.Now().Add(24 * time.Hour), NotBefore: time.Now().Add(-time.Hour),
	}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	return server
}

// Divert makes a transport reach address whatever host it asks for, and trust only the given certificate.
func Divert(transport *http.Transport, address string, trusted *x509.Certificate) *http.Transport {
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	transport.TLSClientConfig.RootCAs.AddCert(trusted)
	return transport
}

// ClientHello gives the first record that a TLS client sends to serverName. An empty name sends none.
func ClientHello(serverName string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	// The handshake never gets as far as a certificate.
	go func() {
		_ = tls.Client(client, &tls.Config{ServerName: serverName, InsecureSkipVerify: true}).Handshake()
	}()
	record := make([]byte, 16<<10)
	return record[:must(server.Read(record))]
}
