//go:build browser

package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/onceward/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save a picture of each step in this `directory`")

// browser is one tab of a headless Chromium. Its methods fail the test.
type browser struct {
	t     *testing.T
	ctx   context.Context
	shots int
}

func openBrowser(t *testing.T) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1360, 900), chromedp.Flag("no-proxy-server", true))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := &browser{t: t, ctx: ctx}
	b.resize(1360, 900)

	// Script errors and breaches of the content security policy both show in the browser's log.
	listening, stop := context.WithCancel(ctx)
	messages, done := chromedp.Console(listening), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			// The test can focus a field before the page's autofocus has run, and the browser remarks on that.
			expected := strings.Contains(message.Text, "responded with a status of 4") || strings.HasPrefix(message.Text, "Autofocus processing")
			if err == nil && !expected {
				t.Errorf("the browser logged: %+v", message)
			}
		}
	}()
	t.Cleanup(func() {
		stop()
		<-done
	})
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }
func (b *browser) open(url string)            { b.do(chromedp.Navigate(url)) }
func (b *browser) press(keys string)          { b.do(chromedp.KeyEvent(keys)) }

// await waits until a JavaScript expression holds in a page that has loaded.
func (b *browser) await(expression string) {
	b.t.Helper()
	held := false
	defer func() {
		if !held {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
			b.t.Log(text)
		}
	}()
	testenv.Eventually(b.t, expression, func() bool {
		// It fails while the page is being replaced.
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+expression+")"))
		return err == nil && holds
	})
	held = true
}

// sees waits for texts in the page, whatever white space lies between their words.
func (b *browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf(`document.body.innerText.replace(/\s+/g, " ").includes(%q)`, text))
	}
}

// click presses the first link or button with this text, in the row that has rowText if that is given.
// It goes by the keyboard, which also shows that the control can be reached that way.
func (b *browser) click(text string, rowText ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll("a, button")].some((control) =>
		control.innerText.trim() === %q && (control.closest("tr")?.innerText ?? "").includes(%q) &&
		(control.focus(), document.activeElement === control))`, text, strings.Join(rowText, "")))
	b.press("\r")
}

// fill types over a field of the main part of the page.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`((field) => (field.focus(), field.select(), true))(document.querySelector("main [name=%s]"))`, name))
	b.press(text)
}

// shoot also fails if the page is wider than the window.
func (b *browser) shoot(name string) {
	b.t.Helper()
	b.await("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
	if *screenshots == "" {
		return
	}
	b.shots++
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%02d-%s.png", b.shots, name)), png, 0o600)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
