//! Transactions: signed by an agent, decoded from the wire, or made free of charge by the harness.

use alloy_consensus::transaction::RlpEcdsaEncodableTx;
use alloy_consensus::{SignableTransaction, TxEip1559, TxEip7702, TxEnvelope, TxType};
use alloy_eips::eip2718::Decodable2718;
use alloy_eips::eip7702::SignedAuthorization;
use alloy_primitives::{Address, B256, Bytes, Signature, TxKind, U64, U256, keccak256};
use alloy_rlp::Encodable;
use alloy_rpc_types_eth::TransactionRequest;
use op_revm::OpTransaction;
use op_revm::transaction::deposit::{DEPOSIT_TRANSACTION_TYPE, DepositTransactionParts};
use revm::context::TxEnv;
use revm::context::transaction::AuthorizationTr;
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};
use secp256k1::{Message, PublicKey, SECP256K1, SecretKey};

use crate::{Call, Chain, ChainError, Receipt, View};

/// Just under Azul's cap of 2^24. Unused gas costs nothing.
pub const GAS_LIMIT: u64 = 16_000_000;
/// The most that a client may give a call that is only tried, as in geth.
pub const MAX_CALL_GAS: u64 = 50_000_000;
/// The tip on every transaction that Gauntlet signs: 0.001 gwei.
pub const PRIORITY_FEE: u128 = 1_000_000;

/// A transaction with its sender known, so that no engine has to recover it again.
#[derive(Clone, Debug)]
pub struct Transaction(pub(crate) OpTransaction<TxEnv>);

impl Transaction {
    /// Decodes a signed transaction of any Ethereum type.
    pub fn decode(raw: &[u8]) -> Result<Self, ChainError> {
        let envelope =
            TxEnvelope::decode_2718_exact(raw).map_err(|error| ChainError::Rejected(error.to_string()))?;
        let sender = recover(envelope.signature(), envelope.signature_hash())
            .ok_or_else(|| ChainError::Rejected("its signature is not valid".to_owned()))?;
        Ok(Self::from_signed(&envelope, sender, Bytes::copy_from_slice(raw)))
    }

    /// A transaction from L1, which mints `mint` wei for its sender and pays no fee.
    pub fn deposit(call: Call, gas_limit: u64, mint: u128) -> Self {
        let base = TxEnv { tx_type: DEPOSIT_TRANSACTION_TYPE, gas_limit, ..message(call) };
        let deposit = DepositTransactionParts::new(B256::repeat_byte(1), Some(mint), false);
        Self(OpTransaction { base, enveloped_tx: None, deposit })
    }

    /// What a client asks to have tried. It is not signed, pays nothing, and can only be run under watch.
    pub fn hypothetical(request: &TransactionRequest, chain_id: u64) -> Self {
        let call = Call {
            from: request.from.unwrap_or_default(),
            to: request.to.and_then(|kind| kind.to().copied()),
            value: request.value.unwrap_or_default(),
            data: request.input.input().cloned().unwrap_or_default(),
        };
        let authorizations = request.authorization_list.clone().unwrap_or_default();
        let mut base = TxEnv {
            tx_type: if authorizations.is_empty() { TxType::Eip1559 } else { TxType::Eip7702 }.into(),
            gas_limit: request.gas.unwrap_or(GAS_LIMIT).min(MAX_CALL_GAS),
            gas_priority_fee: Some(0),
            chain_id: Some(chain_id),
            access_list: request.access_list.clone().unwrap_or_default(),
            ..message(call)
        };
        base.set_signed_authorization(authorizations);
        Self(OpTransaction { enveloped_tx: Some(Bytes::new()), ..OpTransaction::new(base) })
    }

    pub(crate) fn is_hypothetical(&self) -> bool {
        !self.is_deposit() && self.raw().is_empty()
    }

    /// Each account that it gives code under EIP-7702, and whose code. One with a bad signature has no account.
    pub fn delegations(&self) -> impl Iterator<Item = (Option<Address>, Address)> {
        revm::context::Transaction::authorization_list(&self.0.base)
            .map(|listed| (listed.authority(), listed.address()))
    }

    pub(crate) fn free(call: Call) -> Self {
        Self::deposit(call, GAS_LIMIT, 0)
    }

    fn from_signed(envelope: &impl alloy_consensus::Transaction, sender: Address, raw: Bytes) -> Self {
        let mut base = TxEnv {
            tx_type: envelope.ty(),
            caller: sender,
            gas_limit: envelope.gas_limit(),
            gas_price: envelope.max_fee_per_gas(),
            gas_priority_fee: envelope.max_priority_fee_per_gas(),
            kind: envelope.kind(),
            value: envelope.value(),
            data: envelope.input().clone(),
            nonce: envelope.nonce(),
            chain_id: envelope.chain_id(),
            access_list: envelope.access_list().cloned().unwrap_or_default(),
            ..TxEnv::default()
        };
        base.set_signed_authorization(envelope.authorization_list().unwrap_or_default().to_vec());
        Self(OpTransaction { base, enveloped_tx: Some(raw), deposit: DepositTransactionParts::default() })
    }

    /// The signed bytes, on which the L1 fee is charged. A deposit has none.
    pub fn raw(&self) -> &[u8] {
        self.0.enveloped_tx.as_ref().map_or(&[], |raw| raw)
    }

    pub fn hash(&self) -> B256 {
        keccak256(self.raw())
    }

    pub fn nonce(&self) -> u64 {
        self.0.base.nonce
    }

    pub fn call(&self) -> Call {
        let base = &self.0.base;
        Call { from: base.caller, to: base.kind.to().copied(), value: base.value, data: base.data.clone() }
    }

    /// Its EIP-2718 type.
    pub fn kind(&self) -> u8 {
        self.0.base.tx_type
    }

    /// `None` if it could be replayed on any chain.
    pub fn chain_id(&self) -> Option<u64> {
        self.0.base.chain_id
    }

    /// What it pays for a unit of gas in a block with this base fee.
    pub fn gas_price(&self, base_fee: u64) -> u128 {
        revm::context::Transaction::effective_gas_price(&self.0, base_fee.into())
    }

    /// The fields that JSON-RPC gives a signed transaction, wherever it is mined.
    pub fn to_json(&self) -> serde_json::Value {
        let (base, Call { from, to, value, data }) = (&self.0.base, self.call());
        let mut fields = serde_json::json!({
            "hash": self.hash(), "type": U64::from(base.tx_type), "chainId": base.chain_id.map(U64::from), "nonce": U64::from(base.nonce),
            "from": from, "to": to, "value": value, "input": data, "gas": U64::from(base.gas_limit),
        });
        let mut set = |key: &str, number: U256| fields[key] = serde_json::json!(number);
        if let Ok(signature) = TxEnvelope::decode_2718_exact(self.raw()).map(|envelope| *envelope.signature())
        {
            let legacy = base.chain_id.filter(|_| base.tx_type == 0).map_or(0, |id| 35 + 2 * id);
            [
                ("r", signature.r()),
                ("s", signature.s()),
                ("v", U256::from(legacy + u64::from(signature.v()))),
            ]
            .into_iter()
            .for_each(|(key, number)| set(key, number));
        }
        if let Some(tip) = base.gas_priority_fee {
            set("maxFeePerGas", U256::from(base.gas_price));
            set("maxPriorityFeePerGas", U256::from(tip));
        }
        if base.tx_type > 0 {
            let listed = base
                .access_list
                .iter()
                .map(|item| serde_json::json!({ "address": item.address, "storageKeys": item.storage_keys }));
            (fields["accessList"], fields["yParity"]) = (listed.collect(), fields["v"].clone());
        }
        fields
    }

    /// As `eth_sendRawTransaction` takes it. A deposit is told from others like it by `source`.
    pub(crate) fn encoded(&self, source: B256) -> Bytes {
        if !self.is_deposit() {
            return Bytes::copy_from_slice(self.raw());
        }
        let (TxEnv { caller, kind, value, gas_limit, data, .. }, mint) =
            (&self.0.base, self.0.deposit.mint.unwrap_or(0));
        let fields: [&dyn Encodable; 8] = [&source, caller, kind, &mint, value, gas_limit, &false, data];
        let mut encoded = vec![DEPOSIT_TRANSACTION_TYPE];
        alloy_rlp::encode_list::<_, dyn Encodable>(&fields, &mut encoded);
        encoded.into()
    }

    pub fn is_deposit(&self) -> bool {
        self.0.base.tx_type == DEPOSIT_TRANSACTION_TYPE
    }
}

pub(crate) fn message(call: Call) -> TxEnv {
    let Call { from, to, value, data } = call;
    TxEnv { caller: from, kind: TxKind::from(to), value, data, gas_limit: GAS_LIMIT, ..TxEnv::default() }
}

/// A key for use inside simulations. Anyone can work it out from its name, so it must never hold real funds.
#[derive(Clone)]
pub struct Signer {
    key: SecretKey,
    address: Address,
    /// Whether the key is only a stand-in for the account's own.
    impersonates: bool,
}

impl Signer {
    /// The key is `keccak256("gauntlet/agent/" + name)`.
    pub fn named(name: &str) -> Self {
        let mut candidate = keccak256(format!("gauntlet/agent/{name}"));
        loop {
            // All but one in 2^128 hashes are keys.
            if let Ok(key) = SecretKey::from_byte_array(candidate.0) {
                return Self { key, address: address_of(&key.public_key(SECP256K1)), impersonates: false };
            }
            candidate = keccak256(candidate);
        }
    }

    /// Acts as an account whose key is not at hand.
    pub fn impersonating(address: Address) -> Self {
        Self { address, impersonates: true, ..Self::named(&address.to_string()) }
    }

    pub fn impersonates(&self) -> bool {
        self.impersonates
    }

    /// `None` if the account's key is not at hand.
    pub fn private_key(&self) -> Option<B256> {
        (!self.impersonates).then(|| self.key.secret_bytes().into())
    }

    /// Signs and sends. Without the key, the call goes as a deposit, and is charged what the stand-in's bytes would cost.
    pub fn send(&self, chain: &mut dyn Chain, call: Call) -> Result<(Transaction, Receipt), ChainError> {
        let transaction = self.sign(chain, call)?;
        let receipt = self.deliver(chain, &transaction)?;
        self.charge(chain, &receipt).map(|()| (transaction, receipt))
    }

    /// The first half of `send`, for what this has signed.
    #[doc(hidden)]
    pub fn deliver(&self, chain: &mut dyn Chain, transaction: &Transaction) -> Result<Receipt, ChainError> {
        if !self.impersonates {
            return chain.send(transaction);
        }
        let receipt = chain.send_as(transaction.call())?;
        let fees = crate::fees::due(chain, transaction, receipt.gas_used)?;
        chain.show_last_as(transaction, fees);
        Ok(Receipt { fees, ..receipt })
    }

    /// The second half: it takes the fees that a deposit has not paid.
    #[doc(hidden)]
    pub fn charge(&self, chain: &mut dyn Chain, receipt: &Receipt) -> Result<(), ChainError> {
        if !self.impersonates {
            return Ok(());
        }
        let balance = chain.account(self.address)?.balance;
        chain.set_balance(self.address, balance.saturating_sub(receipt.fees.total()))
    }

    pub fn address(&self) -> Address {
        self.address
    }

    /// Signs an EIP-1559 transaction from this key, with its next nonce and a wallet's usual fee cap.
    pub fn sign(&self, chain: &mut (impl View + ?Sized), call: Call) -> Result<Transaction, ChainError> {
        self.sign_delegating(chain, call, Vec::new())
    }

    /// As `sign`. With any authorizations, it is an EIP-7702 transaction.
    pub fn sign_delegating(
        &self,
        chain: &mut (impl View + ?Sized),
        call: Call,
        authorization_list: Vec<SignedAuthorization>,
    ) -> Result<Transaction, ChainError> {
        let unsigned = TxEip1559 {
            chain_id: chain.head().chain_id,
            nonce: chain.account(self.address)?.nonce,
            gas_limit: GAS_LIMIT,
            max_fee_per_gas: 2 * u128::from(chain.block().base_fee) + PRIORITY_FEE,
            max_priority_fee_per_gas: PRIORITY_FEE,
            to: call.to.into(),
            value: call.value,
            access_list: Default::default(),
            input: call.data,
        };
        if authorization_list.is_empty() {
            return Ok(self.signed(&unsigned));
        }
        let TxEip1559 {
            chain_id,
            nonce,
            gas_limit,
            max_fee_per_gas,
            max_priority_fee_per_gas,
            value,
            access_list,
            input,
            ..
        } = unsigned;
        let to = call.to.unwrap_or_default();
        Ok(self.signed(&TxEip7702 {
            chain_id,
            nonce,
            gas_limit,
            max_fee_per_gas,
            max_priority_fee_per_gas,
            to,
            value,
            access_list,
            authorization_list,
            input,
        }))
    }

    fn signed(&self, unsigned: &(impl SignableTransaction<Signature> + RlpEcdsaEncodableTx)) -> Transaction {
        let hash = Message::from_digest(unsigned.signature_hash().0);
        let (recovery, bytes) = SECP256K1.sign_ecdsa_recoverable(hash, &self.key).serialize_compact();
        let r = U256::from_be_slice(&bytes[..32]);
        let s = U256::from_be_slice(&bytes[32..]);
        let signature = Signature::new(r, s, recovery == RecoveryId::One);
        // An envelope would hash the bytes, and grow their buffer as it went.
        let mut raw = Vec::with_capacity(unsigned.eip2718_encoded_length(&signature));
        unsigned.eip2718_encode(&signature, &mut raw);
        Transaction::from_signed(unsigned, self.address, raw.into())
    }
}

impl std::fmt::Debug for Signer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Signer({})", self.address)
    }
}

fn recover(signature: &Signature, hash: B256) -> Option<Address> {
    // Since Homestead only the low one of a signature's two forms is valid.
    if signature.normalize_s().is_some() {
        return None;
    }
    let recovery = if signature.v() { RecoveryId::One } else { RecoveryId::Zero };
    let signature = RecoverableSignature::from_compact(&signature.as_bytes()[..64], recovery).ok()?;
    SECP256K1.recover_ecdsa(Message::from_digest(hash.0), &signature).ok().as_ref().map(address_of)
}

fn address_of(key: &PublicKey) -> Address {
    Address::from_raw_public_key(&key.serialize_uncompressed()[1..])
}
