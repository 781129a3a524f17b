package secret

import (
	"context"
	"fmt"
	"net"
	"sync"

	"sbx/internal/config"
	"sbx/internal/host"
	"sbx/internal/paths"
	"sbx/proxies/rpc"
	"sbx/proxies/store"
)

// keeper reads secrets as root for the credential proxy, which cannot. It has no
// network, and takes only a name: the paths come from the policy.
type keeper struct {
	root store.Root

	mu     sync.Mutex
	policy store.Policy
	stamp  host.Stamp // of the file that policy came from
}

// Keep answers Fetch until ctx ends.
func Keep(ctx context.Context, root store.Root, listener net.Listener) error {
	k := &keeper{root: root}
	return rpc.Serve(ctx, listener, func(name string) (Material, error) {
		v := host.NewView(ctx)
		defer v.Close()
		cred, err := k.credential(v, name)
		if err != nil {
			return Material{}, err
		}
		return Load(v, root, cred)
	})
}

func (k *keeper) credential(v *host.View, name string) (config.Credential, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	stat, err := host.Stats.Get(v, k.root.Path(paths.ProxyPolicy))
	if err != nil {
		return config.Credential{}, err
	}
	if stat.Stamp != k.stamp || !stat.Exists {
		policy, err := k.root.Policy(v)
		if err != nil {
			return config.Credential{}, err
		}
		k.policy, k.stamp = policy, stat.Stamp
	}
	cred, declared := k.policy.Credentials[name]
	if !declared || len(cred.Problems()) > 0 {
		return config.Credential{}, fmt.Errorf("the applied config has no valid credential %q", name)
	}
	return cred, nil
}

// Fetch gets a credential's material from the keeper. It fails if the keeper has another kind under that name. Nothing
// is cached, so a new secret or token is used from the next call.
func Fetch(ctx context.Context, root store.Root, cred config.Credential) (Material, error) {
	material, err := rpc.Call[Material](ctx, root.Path(paths.KeeperSocket), cred.Name)
	if err == nil && material.Kind != cred.Kind {
		return Material{}, rpc.Declined("its kind is being changed on the host")
	}
	return material, err
}
