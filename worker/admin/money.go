package admin

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/bojanz/currency"
)

// Amount is money in minor units. A sum of events' amounts need not fit 64 bits.
type Amount struct {
	Currency string   `json:"currency"`
	Minor    *big.Int `json:"amount"`
}

// String writes 12.50 EUR. The amount stays in minor units if the currency is not an ISO 4217 one.
func (m Amount) String() string {
	digits, _ := currency.GetDigits(m.Currency)
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits)), nil)
	return strings.TrimSpace(new(big.Rat).SetFrac(m.Minor, unit).FloatString(int(digits)) + " " + m.Currency)
}

// Money holds one amount for each currency, in order of currency.
type Money []Amount

func (s Money) String() string {
	if len(s) == 0 {
		return "-"
	}
	return strings.Join(mapped(s, Amount.String), ", ")
}

// MarshalJSON writes no money as an empty list.
func (s Money) MarshalJSON() ([]byte, error) { return json.Marshal(append([]Amount{}, s...)) }

func (s *Money) add(code string, amount *big.Int) {
	at, found := slices.BinarySearchFunc(*s, code, func(m Amount, code string) int { return strings.Compare(m.Currency, code) })
	if found {
		(*s)[at].Minor.Add((*s)[at].Minor, amount)
	} else if amount.Sign() != 0 {
		*s = slices.Insert(*s, at, Amount{code, new(big.Int).Set(amount)})
	}
}

// addSum adds what Postgres's sum of a bigint column gave, which is always a whole number.
func (s *Money) addSum(code, digits string) {
	if amount, ok := new(big.Int).SetString(digits, 10); ok {
		s.add(code, amount)
	}
}
