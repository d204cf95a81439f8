package console

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// contentPolicy admits the console's own files and nothing inline, so markup that got into a page could not run.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxBody allows for a payload of maxEdited bytes once a form has escaped it.
const maxBody = 4 * maxEdited

// guard refuses what another site could make a browser send, whatever credential comes with it.
func (c *Console) guard(next http.Handler) http.Handler {
	writes := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		switch {
		case !c.answersTo(r):
			http.Error(w, "The console does not answer to this host name. Behind a proxy, set ONCEWARD_CONSOLE_URL.", http.StatusMisdirectedRequest)
		case writes.Check(r) != nil || embeddedElsewhere(r):
			http.Error(w, "The console refuses requests from other sites.", http.StatusForbidden)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

// answersTo stops DNS rebinding, where another site points a name of its own at this address.
func (c *Console) answersTo(r *http.Request) bool {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if host == "localhost" || c.public != nil && host == strings.ToLower(c.public.Hostname()) {
		return true
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return false
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ip.IsLoopback() || ip == local.AddrPort().Addr().Unmap()
}

// embeddedElsewhere is true of any request from another site but a followed link, such as one in an alert.
func embeddedElsewhere(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	default:
		return r.Header.Get("Sec-Fetch-Dest") != "document"
	}
}
