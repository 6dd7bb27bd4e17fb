//! The rows in a Parquet file.

use alloy_primitives::bytes::Bytes;
use gauntlet_model::limits::MAX_PRICE_ROWS;
use gauntlet_model::{Problem, format_time};
use parquet::basic::ConvertedType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::sheet::{Line, too_many_rows};

pub(super) fn is_parquet(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PAR1")
}

/// With a header first.
pub(super) fn lines(bytes: Vec<u8>) -> Result<Vec<Line>, Problem> {
    // The reader panics on some damaged files.
    std::panic::catch_unwind(|| read(bytes)).unwrap_or_else(|_| Err(unreadable("it is damaged")))
}

fn unreadable(cause: impl std::fmt::Display) -> Problem {
    Problem::new(format!("this Parquet file cannot be read: {cause}"))
        .help("save it again, whole, and with snappy, zstd, gzip, lz4 or no compression")
}

fn read(bytes: Vec<u8>) -> Result<Vec<Line>, Problem> {
    let reader = SerializedFileReader::new(Bytes::from(bytes)).map_err(unreadable)?;
    let about = reader.metadata().file_metadata();
    if about.num_rows() > MAX_PRICE_ROWS as i64 {
        return Err(too_many_rows());
    }
    let mut plain = about.schema().get_fields().to_vec();
    plain.retain(|field| {
        field.is_primitive() && field.get_basic_info().converted_type() != ConvertedType::INTERVAL
    });
    let header = Line::new(0, plain.iter().map(|field| field.name().to_owned()).collect());
    let wanted =
        Type::group_type_builder(about.schema().name()).with_fields(plain).build().map_err(unreadable)?;
    let rows = reader.get_row_iter(Some(wanted)).map_err(unreadable)?.zip(1..).map(|(row, number)| {
        Ok::<_, ParquetError>(Line::new(
            number,
            row?.get_column_iter().map(|(_, field)| cell(field)).collect(),
        ))
    });
    std::iter::once(Ok(header)).chain(rows).collect::<Result<_, _>>().map_err(unreadable)
}

fn cell(field: &Field) -> String {
    match field {
        Field::Null | Field::Bytes(_) => String::new(),
        Field::Str(text) => text.clone(),
        Field::Float(number) => number.to_string(),
        Field::Double(number) => number.to_string(),
        Field::Date(days) => format_time(u64::from(days.unsigned_abs()) * 86_400).chars().take(10).collect(),
        Field::TimestampMillis(time) | Field::TimestampMicros(time) => time.to_string(),
        other => other.to_string(),
    }
}
