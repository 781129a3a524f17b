package guest

import (
	"context"
	"fmt"
	"net"
	"time"

	"sbx/internal/config"
	"sbx/internal/host"
)

// targetTimeout is how long a target gets to start listening.
const targetTimeout = 3 * time.Minute

// AwaitAll waits until each address accepts a TCP connection. It fails, and names the address, if ctx ends or
// targetTimeout passes first.
func AwaitAll(ctx context.Context, addresses []string) error {
	ctx, cancel := context.WithTimeout(ctx, targetTimeout)
	defer cancel()
	for _, address := range addresses {
		for {
			conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
			if err == nil {
				_ = conn.Close()
				break
			}
			if waitErr := host.Sleep(ctx, 250*time.Millisecond); waitErr != nil {
				return fmt.Errorf("%s did not answer within %s: %w", address, config.Duration(targetTimeout), err)
			}
		}
	}
	return nil
}
