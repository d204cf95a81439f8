package devstack

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificates are a throwaway authority's and two that it has signed, all in PEM.
type Certificates struct {
	Authority string
	// Server is valid for 127.0.0.1 alone. Client's subject is CN=client.
	Server, Client KeyPair
}

// KeyPair is a certificate and its key, in PKCS #8.
type KeyPair struct{ Certificate, Key string }

// NewCertificates makes certificates that last a day.
func NewCertificates() (*Certificates, error) {
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	var authorityKey *ecdsa.PrivateKey
	var pairs []KeyPair
	for _, template := range []*x509.Certificate{
		authority,
		{Subject: pkix.Name{CommonName: "server"}, IPAddresses: []net.IP{net.ParseIP(loopback)}},
		{Subject: pkix.Name{CommonName: "client"}},
	} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		if template == authority {
			authorityKey = key
		}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
		certificate, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), authorityKey)
		if err != nil {
			return nil, err
		}
		encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, KeyPair{asPEM("CERTIFICATE", certificate), asPEM("PRIVATE KEY", encodedKey)})
	}
	return &Certificates{Authority: pairs[0].Certificate, Server: pairs[1], Client: pairs[2]}, nil
}

func asPEM(kind string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}
