package admin

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Role says what a named operator may do.
type Role string

// The roles.
const (
	RoleOperator Role = "operator"
	RoleViewer   Role = "viewer" // may only look
)

// Operator is someone whose token was recognised.
type Operator struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// Operators are the people named in the operators' file.
type Operators struct{ all []credential }

type credential struct {
	Operator
	digest [sha256.Size]byte
}

const (
	digestPrefix  = "sha256:"
	minTokenBytes = 16
)

// NewToken makes a token for the operator, and the line for the operators' file, which holds only its digest.
func NewToken(name string, role Role) (token, line string, err error) {
	operator := Operator{name, role}
	token = rand.Text()
	line = fmt.Sprintf("%s %s %s%x", operator.Name, operator.Role, digestPrefix, sha256.Sum256([]byte(token)))
	if parsed, err := parseCredential(strings.Fields(line)); err != nil || parsed.Operator != operator || line[0] == '#' {
		return "", "", InputError("an operator's name is one word, and the role is operator or viewer")
	}
	return token, line, nil
}

// LoadOperators is ParseOperators on a file.
func LoadOperators(path string) (*Operators, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ParseOperators(file)
}

// ParseOperators reads lines of NAME ROLE TOKEN, where the token may be given as sha256:HEX. A # starts a comment.
// Errors quote nothing, as any word could be a token.
func ParseOperators(input io.Reader) (*Operators, error) {
	var operators Operators
	err := eachLine(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), func(number int64, line []byte) error {
		words := strings.Fields(string(line))
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if strings.ContainsRune(strings.TrimSpace(string(line)), '\r') {
			return fmt.Errorf("line %d holds a carriage return; end lines with LF or CRLF", number)
		}
		if len(words) == 0 {
			return nil
		}
		next, err := parseCredential(words)
		// Otherwise one person could approve their own edit, or act under another's name.
		if err == nil && slices.ContainsFunc(operators.all, func(c credential) bool { return c.digest == next.digest || strings.EqualFold(c.Name, next.Name) }) {
			err = errors.New("an earlier line has the same name or token")
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		operators.all = append(operators.all, next)
		return nil
	})
	if err == nil && len(operators.all) == 0 {
		err = errors.New("it names nobody; `onceward token NAME` makes a line for it")
	}
	if err != nil {
		return nil, err
	}
	return &operators, nil
}

func parseCredential(words []string) (credential, error) {
	if len(words) != 3 {
		return credential{}, errors.New("expected NAME ROLE TOKEN")
	}
	c := credential{Operator{words[0], Role(strings.ToLower(words[1]))}, sha256.Sum256([]byte(words[2]))}
	digits, isDigest := strings.CutPrefix(strings.ToLower(words[2]), digestPrefix)
	switch digest, err := hex.DecodeString(digits); {
	case len(c.Name) > 128 || !utf8.ValidString(c.Name) || strings.ContainsFunc(c.Name, func(r rune) bool { return !strconv.IsPrint(r) }):
		return c, errors.New("a name is at most 128 bytes of printable UTF-8")
	case c.Role != RoleOperator && c.Role != RoleViewer:
		return c, errors.New("the role must be operator or viewer")
	case isDigest && (err != nil || len(digest) != sha256.Size):
		return c, errors.New("a sha256 digest has 64 hex digits")
	case isDigest:
		c.digest = [sha256.Size]byte(digest)
	case len(words[2]) < minTokenBytes:
		return c, fmt.Errorf("a token needs at least %d characters; `onceward token NAME` makes one", minTokenBytes)
	}
	return c, nil
}

// Identify finds whose token it is.
func (o *Operators) Identify(token string) (operator Operator, known bool) {
	digest := sha256.Sum256([]byte(token))
	for _, c := range o.all {
		if subtle.ConstantTimeCompare(digest[:], c.digest[:]) == 1 {
			operator, known = c.Operator, true
		}
	}
	return operator, known
}

// For returns an Admin that acts for a named operator: edits then need a second one's approval,
// and a viewer is refused every action.
func (a *Admin) For(operator Operator) *Admin {
	named := a.As(operator.Name)
	named.role = cmp.Or(operator.Role, RoleViewer)
	return named
}

// Operator is the name under which actions are recorded.
func (a *Admin) Operator() string { return a.operator }

func (a *Admin) mayAct() error {
	if a.role != "" && a.role != RoleOperator {
		return refusef(ErrForbidden, "%s may only look, so nothing was done", a.operator)
	}
	return nil
}
