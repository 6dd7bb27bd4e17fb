//! A folder or an S3 bucket that all machines can reach.

use gauntlet_model::fanout::SharedStore;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use reqwest::Url;

use crate::{in_words, runtime};

pub struct Store {
    place: String,
    objects: Box<dyn ObjectStore>,
}

impl Store {
    /// S3's credentials, region and endpoint come from the usual `AWS_*` variables.
    pub fn open(place: &str) -> Result<Self, String> {
        if !place.contains("://") {
            let folder = std::fs::create_dir_all(place)
                .and_then(|()| std::fs::canonicalize(place))
                .map_err(|error| format!("{place}: {error}"))?;
            let objects = LocalFileSystem::new_with_prefix(&folder)
                .map_err(|error| in_words(&error))?
                .with_automatic_cleanup(true);
            return Ok(Self { place: folder.display().to_string(), objects: Box::new(objects) });
        }
        let url = Url::parse(place).ok().filter(|url| {
            url.scheme() == "s3"
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        });
        let url = url.ok_or("a store is a folder or s3://BUCKET/PREFIX, with any key in the environment")?;
        gauntlet_chain::net::choose_tls();
        let bucket = AmazonS3Builder::from_env().with_url(place).build().map_err(|error| in_words(&error))?;
        Ok(Self { place: place.to_owned(), objects: Box::new(PrefixStore::new(bucket, url.path())) })
    }

    fn wait<T>(&self, work: impl Future<Output = object_store::Result<T>>) -> Result<T, String> {
        runtime()?.block_on(work).map_err(|error| format!("the store failed: {}", in_words(&error)))
    }
}

impl SharedStore for Store {
    fn place(&self) -> &str {
        &self.place
    }

    fn put(&self, name: &str, contents: Vec<u8>) -> Result<(), String> {
        self.wait(self.objects.put(&Path::from(name), contents.into())).map(drop)
    }

    fn get(&self, name: &str) -> Result<Vec<u8>, String> {
        self.wait(async { self.objects.get(&Path::from(name)).await?.bytes().await }).map(Vec::from)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, String> {
        let listed = self.wait(self.objects.list_with_delimiter(Some(&Path::from(folder))))?;
        Ok(listed.objects.iter().map(|object| object.location.to_string()).collect())
    }

    fn delete(&self, name: &str) -> Result<(), String> {
        self.wait(self.objects.delete(&Path::from(name)))
    }
}
