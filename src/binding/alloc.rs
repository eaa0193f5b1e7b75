//! The module allocates through the server, so that `used_memory` and `maxmemory` count it.

use std::alloc::{GlobalAlloc, Layout};

use super::api::api;

/// All that the server's allocator promises.
const SERVER_ALIGNMENT: usize = 8;

// `cargo test NAME` also runs this crate as a program, with no server.
#[cfg_attr(not(test), global_allocator)]
#[cfg_attr(test, expect(dead_code))]
static ALLOCATOR: ServerAllocator = ServerAllocator;

struct ServerAllocator;

// SAFETY: the server returns a block of the size asked for, or aborts. For a stricter alignment, the
// block is longer by that alignment. The aligned address is then at least 8 bytes into it, which
// leaves room just before it for the block's own address.
unsafe impl GlobalAlloc for ServerAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        unsafe {
            if layout.align() <= SERVER_ALIGNMENT {
                return api!(RedisModule_Alloc)(layout.size()).cast();
            }
            let block = api!(RedisModule_Alloc)(layout.size() + layout.align()).cast::<u8>();
            let aligned = block.add(layout.align() - block.addr() % layout.align());
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    unsafe fn dealloc(&self, mut address: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe {
            if layout.align() > SERVER_ALIGNMENT {
                address = address.cast::<*mut u8>().sub(1).read();
            }
            api!(RedisModule_Free)(address.cast());
        }
    }
}
