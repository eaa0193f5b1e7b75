//! How a replica and its primary give each other the chapters that one of them has missed.
//!
//! A node that is sent a table has not seen the entries before it. Each side says where its chain breaks,
//! and gets the chapter before that, until neither has more to give or room to take.

use std::io;

use serde::{Deserialize, Serialize};

use super::archive::{Archive, Folder};
use super::chapter::{Chapter, Moment};
use crate::journal::sealed::{seal, unseal};

/// The order of fields is the format.
#[derive(Serialize, Deserialize)]
struct Offer {
    is_first: bool,
    /// The sender lacks what came before this.
    wants: Option<Moment>,
    /// What the receiver wanted.
    gives: Option<Chapter>,
}

pub struct Reply {
    pub bytes: Vec<u8>,
    /// It wants nothing and gives nothing, so a replica need not send it.
    pub is_empty: bool,
}

/// `unbroken_since` is when the node was last given a table.
pub fn begin(archive: &Archive<impl Folder>, unbroken_since: Moment) -> Vec<u8> {
    seal(&Offer {
        is_first: true,
        wants: Some(archive.reach(unbroken_since)),
        gives: None,
    })
}

pub fn answer(
    archive: &Archive<impl Folder>,
    unbroken_since: Option<Moment>,
    offer: &[u8],
) -> io::Result<Reply> {
    let offer: Offer = unseal(offer).map_err(io::Error::other)?;
    let wants = match offer.gives {
        Some(chapter) if !archive.keep(&chapter)? => None,
        // The rest of that fold. Going on through a fold of its own could lead back to this chapter.
        Some(chapter) if chapter.span.from.is_cut() => Some(chapter.span.from),
        Some(chapter) => Some(archive.reach(chapter.span.from)),
        None => (unbroken_since.filter(|_| offer.is_first)).map(|it| archive.reach(it)),
    };
    let gives = offer.wants.and_then(|moment| archive.before(moment));
    Ok(Reply {
        is_empty: wants.is_none() && gives.is_none(),
        bytes: seal(&Offer {
            is_first: false,
            wants,
            gives,
        }),
    })
}
