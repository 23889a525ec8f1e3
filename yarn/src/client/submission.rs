//! Copies an application's first job to HDFS, and describes the application to YARN. It all blocks.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use hadoop_native::security::user::Credentials as Wallet;
use millrun::model::{Location, Store, settings};
use millrun_protocol::job::JobSpec;
use millrun_protocol::net::Credentials;
use millrun_remote::{hadoop, hdfs, s3};

use super::{Cluster, KIND};
use crate::api::messages::{Resource, Submission};
use crate::api::{ApplicationId, SCHEDULER_TOKEN};
use crate::container::{Kit, TOKEN_FILE};
use crate::home::{FINALE, FIRST_JOB, Finale, SECRET};
use crate::mirror::Mirror;
use crate::size::is_small;

impl Cluster {
    /// The staging directory exists. Returns the application's secret too.
    pub(super) fn prepare(
        &self,
        id: ApplicationId,
        spec: &JobSpec,
        is_last: bool,
    ) -> Result<(Submission, Credentials)> {
        let (home, settings, secret) = (&self.home, &self.settings, Credentials::new_secret()?);
        // Each waits for the NameNode and for DataNodes.
        let (binary, wallet) = std::thread::scope(|scope| {
            let steps = [
                scope.spawn(|| home.write(id, SECRET, &secret)),
                scope.spawn(|| home.write(id, FIRST_JOB, spec)),
                scope.spawn(|| match is_last {
                    true => home.write(id, FINALE, &Finale::After(spec.brief.id)),
                    false => Ok(()),
                }),
                scope.spawn(|| Mirror::create(&home.history(id))),
            ];
            let found = (home.put_binary()?, self.wallet(spec)?);
            steps.into_iter().try_for_each(|step| step.join().expect("a step panicked"))?;
            anyhow::Ok(found)
        })?;

        let (mut master_size, is_small) = (Resource::of_master(settings)?, is_small(spec)?);
        if is_small {
            master_size = master_size.covering(Resource::of_job(&spec.brief)?);
        }
        let uses_s3 = stores_of(spec).iter().any(|store| matches!(store, Store::S3(_)));
        let kit = Kit {
            user: hadoop::user_name(settings),
            site: self.site(),
            s3_variables: uses_s3.then(s3::resolved_variables).transpose()?.unwrap_or_default(),
            home: home.clone(),
            secret,
            binary,
            master_size,
            is_small,
        };
        let text = |name| settings.get(name).map(str::trim);
        let tags = text(settings::JOB_TAGS).unwrap_or_default().split(',').map(str::trim);
        let submission = Submission {
            id,
            name: spec.brief.context.settings.get(settings::JOB_NAME).unwrap_or("millrun").into(),
            queue: spec.brief.policy.queue.clone().or(text(settings::QUEUE).map(String::from)),
            // Otherwise it is the queue's.
            priority: spec
                .brief
                .context
                .settings
                .get(settings::JOB_PRIORITY)
                .map(|_| spec.brief.policy.priority.into()),
            master: kit.launch(&kit.add_to(wallet)?)?.running(""),
            max_attempts: settings
                .number(settings::YARN_MASTER_ATTEMPTS, 1..=99)?
                .map(|it| it as u32),
            master_size,
            kind: KIND.into(),
            keeps_containers: true,
            tags: tags.filter(|tag| !tag.is_empty()).map(String::from).collect(),
            cancels_tokens: std::env::var_os(TOKEN_FILE).is_none(),
        };
        Ok((submission, Credentials::derive(kit.secret.as_bytes())?))
    }

    /// Containers have no Kerberos ticket. The ResourceManager renews their tokens while they run.
    fn wallet(&self, spec: &JobSpec) -> Result<Wallet> {
        let settings = &self.settings;
        if !hadoop::uses_kerberos(settings) {
            return Ok(Wallet::new());
        }
        // A client that runs in a container has only tokens, and can get no others.
        if let Some(file) = std::env::var_os(TOKEN_FILE) {
            let own = Wallet::read_token_file(Path::new(&file));
            let own = own.with_context(|| format!("cannot read {}", file.display()))?;
            let tokens = own.tokens().iter().filter(|token| token.kind() != SCHEDULER_TOKEN);
            return Ok(tokens.cloned().collect::<Vec<_>>().into());
        }
        let named = settings.get(settings::HDFS_SERVERS).unwrap_or_default().split(',');
        let named = named.map(str::trim).filter(|uri| !uri.is_empty());
        let named =
            named.map(|uri| Location::resolve(uri, settings)).collect::<Result<Vec<_>>>()?;
        let mut stores = stores_of(spec);
        stores.extend(named.iter().chain([self.home.root()]).map(|it| it.store().clone()));
        let renewer = self.resource_manager()?.principal(settings)?;
        let mut tokens = Vec::new();
        for store in stores {
            if let Store::Hdfs(name) = store {
                tokens.extend(hdfs::delegation_tokens(&name, &renewer)?);
            }
        }
        Ok(tokens.into())
    }
}

fn stores_of(spec: &JobSpec) -> BTreeSet<Store> {
    let files = spec.splits.iter().flat_map(|split| split.ranges).flat_map(|range| range.file);
    let places = files.map(|file| file.location).chain([spec.brief.output.clone()]);
    places.chain(spec.brief.staging_root.clone()).map(|it| it.store().clone()).collect()
}
